# Looks for libraries, and collects what the end of configure tells the user.

# KPROF_ROW(LABEL, TEXT) adds a row to the closing table.
AC_DEFUN([KPROF_ROW], [kprof_table="$kprof_table
`printf '  %-28s %s' '$1' "$2"`"])

# KPROF_MISSING(NAME, DEBIAN-PACKAGE, FEDORA-PACKAGE) makes KPROF_STOP_IF_MISSING fail.
AC_DEFUN([KPROF_MISSING], [
kprof_missing="$kprof_missing $1"
kprof_debian="$kprof_debian $2"
kprof_fedora="$kprof_fedora $3"])

AC_DEFUN([KPROF_STOP_IF_MISSING], [
AS_IF([test -n "$kprof_missing"], [AC_MSG_ERROR([missing:$kprof_missing
  Debian, Ubuntu:  sudo apt-get install$kprof_debian
  Fedora:          sudo dnf install$kprof_fedora])])])

# KPROF_LINK_MODULE(VARIABLE, MODULE, FUNCTION) sets $found. It also links, because pkg-config
# knows neither the compiler's target nor whether there is a static library.
AC_DEFUN([KPROF_LINK_MODULE], [
PKG_CHECK_MODULES([$1], [$2], [
	kprof_libs=$LIBS
	LIBS="$$1_LIBS $LIBS"
	AC_CHECK_FUNC([$3], [found=yes], [found=no])
	LIBS=$kprof_libs
], [found=no])])

# KPROF_REQUIRE(VARIABLE, MODULE, FUNCTION, DEBIAN-PACKAGE, FEDORA-PACKAGE)
AC_DEFUN([KPROF_REQUIRE], [
KPROF_LINK_MODULE([$1], [$2], [$3])
AS_IF([test $found = no], [KPROF_MISSING([$2], [$4], [$5])])])

# KPROF_OPTIONAL(NAME, MACRO, PURPOSE, OBSTACLE, CHECK, DEBIAN-PACKAGE, FEDORA-PACKAGE)
# CHECK sets $found. OBSTACLE, unless it is empty, says why this build has no use for NAME.
AC_DEFUN([KPROF_OPTIONAL], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [do without $3])], [], [with_$1=check])
AS_IF([test "$with_$1" = no], [verdict="no (--without-$1)"],
      [test -n "$4" && test "$with_$1" = yes], [AC_MSG_ERROR([--with-$1 does not go with $4])],
      [test -n "$4"], [verdict="no ($4)"], [
	$5
	AS_IF([test $found = yes], [
		verdict=yes
		AC_DEFINE([$2], [1], [Defined for $3.])
	], [test "$with_$1" = yes], [KPROF_MISSING([$1], [$6], [$7])],
	   [verdict="no: install $6 (Debian) or $7 (Fedora)"])
])
KPROF_ROW([$3], [$verdict])])
