# Checks includes against the table of layers, and looks for circles among modules:
# awk -f includes.awk layers FILE...
function folder(path) {
	sub(/\/?[^\/]*$/, "", path)
	return path
}

function module(path) {
	sub(/\.[ch]$/, "", path)
	return path
}

function allowed(from, to,    above) {
	if (to == from)
		return 1
	if (!(from in row) || !(to in row) || row[to] < row[from])
		return 0
	for (above = to; above != ""; above = folder(above)) {
		if ((from, above "/*") in may)
			return 1
	}
	return (from, to) in may
}

function fail(message) {
	print message
	status = 1
}

function visit(name, path,    count, used, i) {
	if (state[name] == "open")
		fail("includes run in a circle: " substr(path, index(path, " " name " ") + 1) name)
	if (state[name])
		return
	state[name] = "open"
	count = split(uses[name], used, " ")
	for (i = 1; i <= count; i++)
		visit(used[i], path name " ")
	state[name] = "done"
}

NR == FNR {
	if (NF && $1 != "#") {
		row[$1] = NR
		for (i = 2; i <= NF; i++)
			may[$1, $i]
	}
	next
}

/^#[ \t]*include[ \t]*("|<(libutil|record|convert|tests)\/)/ {
	split($0, parts, /["<>]/)
	if (!allowed(folder(FILENAME), folder(parts[2])))
		fail(FILENAME ":" FNR ": .ci/layers does not let it include " parts[2])
	if (module(parts[2]) != module(FILENAME)) {
		modules[++module_count] = module(FILENAME)
		uses[module(FILENAME)] = uses[module(FILENAME)] " " module(parts[2])
	}
}

END {
	for (i = 1; i <= module_count; i++)
		visit(modules[i], " ")
	exit status
}
