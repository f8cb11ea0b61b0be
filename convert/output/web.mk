# The markup, style and scripts of the page and the SVG become string literals.
page_folder = $(srcdir)/convert/output/html
# Each comes after those that it imports.
page_scripts = \
	$(srcdir)/convert/output/html/script/stack_order.js \
	$(srcdir)/convert/output/html/script/profile.js \
	$(srcdir)/convert/output/html/script/format.js \
	$(srcdir)/convert/output/html/script/dom.js \
	$(srcdir)/convert/output/html/script/view.js \
	$(srcdir)/convert/output/html/script/measure.js \
	$(srcdir)/convert/output/html/script/call_tree.js \
	$(srcdir)/convert/output/html/script/counts.js \
	$(srcdir)/convert/output/html/script/scene.js \
	$(srcdir)/convert/output/html/script/header.js \
	$(srcdir)/convert/output/html/script/tracks.js \
	$(srcdir)/convert/output/html/script/timeline.js \
	$(srcdir)/convert/output/html/script/flame_layout.js \
	$(srcdir)/convert/output/html/script/flame_paint.js \
	$(srcdir)/convert/output/html/script/flame.js \
	$(srcdir)/convert/output/html/script/table.js \
	$(srcdir)/convert/output/html/script/functions.js \
	$(srcdir)/convert/output/html/script/waits.js \
	$(srcdir)/convert/output/html/script/details.js \
	$(srcdir)/convert/output/html/script/main.js
EXTRA_DIST += convert/output/flamegraph.js convert/output/html/page.css \
	convert/output/html/page.html $(page_scripts)

AS_LITERAL = sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/'
# Modules become one script, so no two may have a top-level name in common.
JOIN_MODULES = sed -e '/^import .*;$$/d' -e '/^import /,/;$$/d' -e 's/^export //'

convert/output/flamegraph.js.inc: $(srcdir)/convert/output/flamegraph.js
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AS_LITERAL) $(srcdir)/convert/output/flamegraph.js >$@
convert/output/html/page.html.inc: $(page_folder)/page.html
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AS_LITERAL) $(page_folder)/page.html >$@
convert/output/html/page.css.inc: $(page_folder)/page.css
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AS_LITERAL) $(page_folder)/page.css >$@
convert/output/html/script.js.inc: $(page_scripts)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(JOIN_MODULES) $(page_scripts) | $(AS_LITERAL) >$@

page_literals = convert/output/html/page.html.inc convert/output/html/page.css.inc \
	convert/output/html/script.js.inc
CLEANFILES += convert/output/flamegraph.js.inc $(page_literals)
if BUILD_CONVERT
convert/output/flamegraph.$(OBJEXT): convert/output/flamegraph.js.inc
convert/output/html/html.$(OBJEXT): $(page_literals)
endif
