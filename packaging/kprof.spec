Name:           kprof
Version:        0.1.0
Release:        1%{?dist}
Summary:        Sampling profiler for programs and whole systems
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  binutils-devel
BuildRequires:  gcc
BuildRequires:  libpfm-devel
BuildRequires:  make
BuildRequires:  pkgconfig(capstone)
BuildRequires:  pkgconfig(cmocka)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libdebuginfod)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(liblzma)
BuildRequires:  pkgconfig(libxxhash)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(ncursesw)
BuildRequires:  pkgconfig(popt)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  python3
# These are loaded on demand.
Recommends:     capstone
Recommends:     elfutils-debuginfod-client
Recommends:     libcurl
Recommends:     libpfm
Recommends:     ncurses-libs
Suggests:       perf

%description
kprof-record samples a command, running processes or the whole system through
the kernel's perf events, and writes a compact stream. Where those are denied,
it samples processes with a timer. kprof-convert turns the stream into a
summary, flame graphs, a web page, pprof profiles and perf.data, with complete
call stacks even for code built without frame pointers.

%prep
%autosetup

%build
%configure --docdir=%{_docdir}/%{name} \
    --with-capstone --with-debuginfod --with-libiberty --with-libpfm --with-lzma \
    --with-libcurl --with-ncurses
%make_build

%install
%make_install
install -p -m 644 NEWS %{buildroot}%{_docdir}/%{name}/

%check
%make_build check

%files
%license COPYING
%doc %{_docdir}/%{name}/
%{_bindir}/kprof-convert
%{_bindir}/kprof-record
%{_mandir}/man1/kprof-*.1*
%{_mandir}/man5/kprof-*.5*
%{_mandir}/man7/kprof.7*
%{_datadir}/bash-completion/
%{_datadir}/zsh/
%{_prefix}/lib/systemd/system/kprof.service

%changelog
* Fri Dec 25 2026 Project maintainers <maintainers@users.noreply.project.example> - 0.1.0-1
- First release.
