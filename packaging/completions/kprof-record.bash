# shellcheck shell=bash
# Completes kprof-record; bash-completion loads it. The options come from --help.

# The last event of a list, which may be inside a group.
_kprof_record_events() {
	local typed=${cur##*[,\{]} names
	names=$("$1" --list-events 2>/dev/null | awk '!/^mem:/ { print $1 }')
	mapfile -t COMPREPLY < <(compgen -P "${cur%"$typed"}" -W "$names" -- "$typed")
	__ltrim_colon_completions "$cur"
}

_kprof_record() {
	# shellcheck disable=SC2034 # _init_completion sets them all.
	local cur prev words cword split choices i
	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done
	_init_completion -s -n : || return

	case $prev in
	-e | --event) _kprof_record_events "$1"; return ;;
	-o | --output) _filedir; return ;;
	-G | --cgroup | --buildid-dir) _filedir -d; return ;;
	-p | --pid | -t | --tid) _pids; return ;;
	--sampler) choices='auto perf timer' ;;
	--call-graph) choices='none fp dwarf' ;;
	-[CFcm] | --cpu | --freq | --count | --mmap-pages | --duration | --delay | --keep-last | \
		--convert-args | --buildid-cache-size) ;;
	*) choices="-- $(_parse_help "$1")" ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$cur")
	[[ ${COMPREPLY-} != *= ]] || compopt -o nospace
}

complete -F _kprof_record kprof-record
