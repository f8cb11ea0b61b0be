AC_PREREQ([2.69])
AC_INIT([kprof], [0.1.0])
AC_CONFIG_SRCDIR([libutil/frame.c])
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
AC_PATH_PROG([PYTHON], [python3])

PKG_CHECK_MODULES([ELF], [libelf])
PKG_CHECK_MODULES([POPT], [popt])
PKG_CHECK_MODULES([ZSTD], [libzstd])
PKG_CHECK_MODULES([XXHASH], [libxxhash])
PKG_CHECK_MODULES([DW], [libdw])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([CMOCKA], [cmocka])
PKG_CHECK_MODULES([LZMA], [liblzma], [AC_DEFINE([HAVE_LZMA], [1], [MiniDebugInfo is read.])])
AC_DEFINE([HAVE_LIBIBERTY], [1], [Names are demangled.])
AC_SUBST([IBERTY_LIBS], [-liberty])
AC_DEFINE([HAVE_DEBUGINFOD], [1], [libdebuginfod is loaded on demand.])
AC_DEFINE([HAVE_LIBPFM], [1], [libpfm4 is loaded on demand.])
AC_SEARCH_LIBS([dlopen], [dl])

AM_CONDITIONAL([BUILD_CONVERT], [true])
AM_CONDITIONAL([HAVE_CMOCKA], [true])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
