# shellcheck shell=bash
# Completes kprof-convert; bash-completion loads it. The options come from --help.

_kprof_convert() {
	# shellcheck disable=SC2034 # _init_completion sets them all.
	local cur prev words cword split choices
	_init_completion -s || return

	case $prev in
	--by) choices='comm pid tid cmdline cpu time' ;;
	--sort) choices='self total' ;;
	--weight) choices='period samples' ;;
	--input-format) choices='kprof perf operf akaros pprof' ;;
	--symfs | --buildid-dir) _filedir -d; return ;;
	--every | --push | --label | --top | --title | --event | --comm | --pid | --tid | --cpu | --time) ;;
	--callers | --annotate | --focus | --ignore) ;;
	*)
		[[ $cur == -* ]] || { _filedir; return; }
		choices=$(_parse_help "$1")
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$cur")
	[[ ${COMPREPLY-} != *= ]] || compopt -o nospace
}

complete -F _kprof_convert kprof-convert
