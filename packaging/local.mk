bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
systemdunitdir = $(prefix)/lib/systemd/system

dist_doc_DATA += packaging/service/daemonset.yaml
EXTRA_DIST += packaging/service/kprof.service.in
EXTRA_DIST += packaging/completions packaging/debian packaging/kprof.spec packaging/verify
script_tests += tests/cli/test_docs.py tests/live/test_guide.py

# A shell finds a completion by the program's installed name, which also stands inside it.
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(bashcompletiondir)' '$(DESTDIR)$(zshcompletiondir)'
	set -e; for program in $(bin_PROGRAMS:$(EXEEXT)=); do \
		name=`echo $$program | sed '$(transform)'`; \
		from='$(srcdir)/packaging/completions'/$$program; \
		bash='$(DESTDIR)$(bashcompletiondir)'/$$name; \
		zsh='$(DESTDIR)$(zshcompletiondir)'/_$$name; \
		sed "/^complete /s/ $$program\$$/ $$name/" "$$from.bash" >"$$bash"; \
		sed "1s/$$program/$$name/" "$$from.zsh" >"$$zsh"; \
		chmod 644 "$$bash" "$$zsh"; \
	done
if BUILD_CONVERT
	$(MKDIR_P) '$(DESTDIR)$(systemdunitdir)'
	sed -e 's|@''bindir@|$(bindir)|' \
		-e "s|@""record_program@|`echo kprof-record | sed '$(transform)'`|" \
		'$(srcdir)/packaging/service/kprof.service.in' >'$(DESTDIR)$(systemdunitdir)/kprof.service'
	chmod 644 '$(DESTDIR)$(systemdunitdir)/kprof.service'
endif

uninstall-local:
	rm -f '$(DESTDIR)$(systemdunitdir)/kprof.service'
	set -e; for program in $(bin_PROGRAMS:$(EXEEXT)=); do \
		name=`echo $$program | sed '$(transform)'`; \
		rm -f '$(DESTDIR)$(bashcompletiondir)'/$$name '$(DESTDIR)$(zshcompletiondir)'/_$$name; \
	done

# All checks, or some: make verify CHECKS='deb rpm'
.PHONY: verify
verify: dist
	$(top_srcdir)/packaging/verify/run $(distdir).tar.gz $(CHECKS)
