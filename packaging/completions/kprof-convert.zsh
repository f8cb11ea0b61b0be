#compdef kprof-convert

_arguments -s -S \
	{-o+,--output=}'[write perf.data to this file]:file:_files' \
	'--no-perf-data[write no perf.data]' \
	{-l,--symbols}'[summarise by function too]' \
	'--lines[summarise by source line]' \
	'--by=[split the summary further]:key:(comm pid tid cmdline cpu time)' \
	'--sort=[order functions by this]:key:(self total)' \
	'--callers=[show the callers and callees of a function]:function' \
	'--annotate=[show the lines and instructions of a function]:function' \
	'--top=[show this many rows]:rows' \
	'--json[print the summary as JSON]' \
	'--folded=[write folded stacks]:file:_files' \
	'--flamegraph=[write a flame graph]:file:_files' \
	'--html=[write a web page]:file:_files' \
	'--firefox=[write for the Firefox Profiler]:file:_files' \
	'--title=[set the title of the flame graph or page]:title' \
	'--pprof=[write a pprof profile]:file:_files' \
	'--weight=[choose what a stack weighs]:weight:(period samples)' \
	'--no-inline[leave out inlined functions]' \
	'--invert[draw and fold stacks from their leaves]' \
	'--dump[print one line for each record]' \
	'--diff=[compare with another recording]:recording:_files' \
	'--normalize[scale the other recording to the same total]' \
	'--live[show the top functions as samples come]' \
	'--every=[write the outputs for each such interval]:time' \
	'--push=[send each interval to a Pyroscope server]:URL:_urls' \
	'*--label=[label what is pushed or written as pprof]:key=value' \
	'*--event=[keep only these events]:event' \
	'*--comm=[keep only threads with these names]:names' \
	'*--pid=[keep only these processes]:processes' \
	'*--tid=[keep only these threads]:threads' \
	'*--cpu=[keep only these CPUs]:CPUs' \
	'--time=[keep only this span of time]:from,to' \
	'*--focus=[keep only stacks with such a function]:regular expression' \
	'*--ignore=[keep only stacks without such a function]:regular expression' \
	'*--elf=[supply a mapping that the input lacks]:file:_files' \
	'--vmlinux=[take kernel names from this image]:file:_files' \
	'--kallsyms=[take kernel names from this list]:file:_files' \
	'--symfs=[look for binaries below this folder]:folder:_directories' \
	'--debuginfod[download missing binaries and debug files]' \
	'--buildid-dir=[look for copies of binaries here]:folder:_directories' \
	'--no-buildid-cache[use no copies of binaries]' \
	'--input-format=[name the format of the input]:format:(kprof perf operf akaros pprof)' \
	'(- *)'{-h,--help}'[show the options]' \
	'(- *)--version[show the version]' \
	'*:recording:_files'
