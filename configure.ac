AC_PREREQ([2.69])
AC_INIT([kprof], [0.1.0])
AC_CONFIG_SRCDIR([libutil/stream/block.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_REQUIRE_AUX_FILE([tap-driver.sh])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_AWK
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [KPROF_MISSING([pkg-config], [pkg-config], [pkgconf-pkg-config])])
AC_CHECK_HEADER([linux/capability.h], [],
	[KPROF_MISSING([linux/capability.h], [linux-libc-dev], [kernel-headers])])
KPROF_STOP_IF_MISSING

AC_ARG_ENABLE([convert],
	[AS_HELP_STRING([--disable-convert], [build only kprof-record, which needs no libdw])],
	[], [enable_convert=yes])
AM_CONDITIONAL([BUILD_CONVERT], [test "$enable_convert" != no])
no_converter=
AS_IF([test "$enable_convert" = no], [no_converter=--disable-convert])

# A static program cannot load a library on demand.
no_loader=
AS_CASE([" $LDFLAGS "], [*" -static "* | *" -static-pie "*], [
	no_loader="static linking"
	PKG_CONFIG="$PKG_CONFIG --static"
], [AC_SEARCH_LIBS([dlopen], [dl])])

# $program_transform_name has each $ doubled for make.
transform=`AS_ECHO(["$program_transform_name"]) | sed 's/[[$]][[$]]/$/g'`
convert_program=`echo kprof-convert | sed "$transform"`
AC_DEFINE_UNQUOTED([CONVERT_PROGRAM], ["$convert_program"], [The converter's installed name.])

AS_IF([test "$prefix" = NONE], [prefix=$ac_default_prefix])
KPROF_ROW([prefix], [$prefix])
KPROF_ROW([compiler], [$CC $CFLAGS $LDFLAGS])
KPROF_ROW([kprof-record], [yes])
KPROF_ROW([kprof-convert], [$enable_convert])

KPROF_REQUIRE([ELF], [libelf], [elf_begin], [libelf-dev], [elfutils-libelf-devel])
KPROF_REQUIRE([POPT], [popt], [poptGetContext], [libpopt-dev], [popt-devel])
KPROF_REQUIRE([ZSTD], [libzstd], [ZSTD_compress2], [libzstd-dev], [libzstd-devel])
KPROF_REQUIRE([XXHASH], [libxxhash], [XXH3_64bits], [libxxhash-dev], [xxhash-devel])
AS_IF([test -z "$no_converter"], [
	KPROF_REQUIRE([DW], [libdw], [dwarf_begin_elf], [libdw-dev], [elfutils-devel])
	KPROF_REQUIRE([ZLIB], [zlib], [deflate], [zlib1g-dev], [zlib-devel])
])

KPROF_OPTIONAL([libpfm], [HAVE_LIBPFM], [vendor event names], [$no_loader],
	[AC_CHECK_HEADER([perfmon/pfmlib_perf_event.h], [found=yes], [found=no])],
	[libpfm4-dev], [libpfm-devel])
KPROF_OPTIONAL([libiberty], [HAVE_LIBIBERTY], [demangled names], [$no_converter], [
	found=no
	AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [demangle_header=$ac_header; break])
	AS_IF([test -n "$demangle_header"], [AC_CHECK_LIB([iberty], [cplus_demangle], [
		found=yes
		AC_SUBST([IBERTY_LIBS], [-liberty])
		AC_DEFINE_UNQUOTED([DEMANGLE_HEADER], [<$demangle_header>], [libiberty's header.])
	])])
], [libiberty-dev], [binutils-devel])
KPROF_OPTIONAL([lzma], [HAVE_LZMA], [MiniDebugInfo], [$no_converter], [
	KPROF_LINK_MODULE([LZMA], [liblzma], [lzma_code])
	AS_IF([test $found = no], [LZMA_LIBS=])
], [liblzma-dev], [xz-devel])
KPROF_OPTIONAL([debuginfod], [HAVE_DEBUGINFOD], [debuginfod downloads],
	[${no_converter:-$no_loader}],
	[AC_CHECK_HEADER([elfutils/debuginfod.h], [found=yes], [found=no])],
	[libdebuginfod-dev], [elfutils-debuginfod-client-devel])
KPROF_OPTIONAL([libcurl], [HAVE_LIBCURL], [pushing to Pyroscope], [${no_converter:-$no_loader}],
	[AC_CHECK_DECL([CURLINFO_RETRY_AFTER], [found=yes], [found=no], [[#include <curl/curl.h>]])],
	[libcurl4-openssl-dev], [libcurl-devel])
KPROF_OPTIONAL([ncurses], [HAVE_NCURSES], [a full screen for --live], [${no_converter:-$no_loader}],
	[AC_CHECK_DECL([set_escdelay], [found=yes], [found=no], [[#include <curses.h>]])],
	[libncurses-dev], [ncurses-devel])
KPROF_OPTIONAL([capstone], [HAVE_CAPSTONE], [disassembly],
	[${no_converter:-$no_loader}],
	[AC_CHECK_HEADER([capstone/capstone.h], [found=yes], [found=no])],
	[libcapstone-dev], [capstone-devel])
KPROF_STOP_IF_MISSING

KPROF_LINK_MODULE([CMOCKA], [cmocka], [_cmocka_run_group_tests])
AM_CONDITIONAL([HAVE_CMOCKA], [test $found = yes])
AS_IF([test $found = no],
	[found="skipped: install libcmocka-dev (Debian) or libcmocka-devel (Fedora)"])
KPROF_ROW([unit tests], [$found])

AM_PATH_PYTHON([3.9], [found=yes], [found="skipped: install python3, 3.9 or later"])
AM_CONDITIONAL([HAVE_PYTHON], [test "$found" = yes])
KPROF_ROW([command-line and live tests], [$found])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([$PACKAGE_STRING is configured:$kprof_table])
