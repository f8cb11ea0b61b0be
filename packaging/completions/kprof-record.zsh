#compdef kprof-record

_kprof_record_events() {
	local -a names expl
	names=(${${${(f)"$(_call_program events $words[1] --list-events 2>/dev/null)"}%% *}:#mem:*})
	compset -P '*[,{]'
	_wanted events expl event compadd -a names
}

_arguments -s -S \
	{-o+,--output=}'[write the recording to this file]:file:_files' \
	'--convert[pipe the recording into kprof-convert]' \
	'--convert-args=[pass these arguments to kprof-convert]:arguments' \
	'--live[show the top functions as they change]' \
	{-a,--system-wide}'[record all processes]' \
	{-C+,--cpu=}'[record only these CPUs]:CPUs' \
	{-G+,--cgroup=}'[record only this cgroup]:cgroup:_directories -W /sys/fs/cgroup' \
	\*{-p+,--pid=}'[attach to these processes]:process:_pids' \
	\*{-t+,--tid=}'[attach to these threads]:thread:_pids' \
	{-i,--no-inherit}'[do not follow children]' \
	\*{-e+,--event=}'[sample these events]:event:_kprof_record_events' \
	'--list-events[list the events that open here]' \
	{-F+,--freq=}'[take this many samples a second]:hertz' \
	{-c+,--count=}'[take a sample after this many events]:period' \
	'-g[record complete stacks]' \
	'--sampler=[choose how samples are taken]:sampler:(auto perf timer)' \
	'--call-graph=[choose how stacks are recorded]:method:(none fp dwarf)' \
	{-d,--data}'[record data addresses]' \
	{-b,--branch-any}'[record branch stacks]' \
	'--branch-trace[record every user branch]' \
	{-m+,--mmap-pages=}'[set the size of each ring]:pages or size' \
	'--duration=[stop after this time]:time' \
	'--delay=[start after this time]:time' \
	'--no-interpreters[leave Python frames out of stacks]' \
	'--jit[have Java, Node.js and .NET name their code]' \
	'--off-cpu[also record where threads wait]' \
	'--keep-last=[hold only the latest samples]:time' \
	'--tree[with -p, also record the running descendants]' \
	'--cmdlines[record command lines]' \
	'--self-contained[put the binaries into the recording]' \
	'--buildid-dir=[keep copies of binaries here]:folder:_directories' \
	'--buildid-cache-size=[limit the size of those copies]:size' \
	'--no-buildid-cache[keep no copies of binaries]' \
	{-q,--quiet}'[report only problems]' \
	{-v,--verbose}'[report details]' \
	'(- *)'{-h,--help}'[show the options]' \
	'(- *)--version[show the version]' \
	'(-)*::command:_normal'
