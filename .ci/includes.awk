# Checks that includes run one way. Every folder may include itself and libutil/.
BEGIN {
	also["record"] = "record/events"
	also["convert/unwind"] = "convert/model"
	also["convert/profile"] = "convert/model"
	also["convert/output"] = "convert/model convert/profile"
	knows_all = "^convert/(pipeline|main|options)\\.[ch]$"
}

function folder(path) {
	sub(/\/?[^\/]*$/, "", path)
	return path
}

function allowed(file, header,    from, to) {
	from = folder(file)
	to = folder(header)
	if (header ~ /\.\./ || to == "")
		return 0
	if (to == from || to == "libutil" || index(" " also[from] " ", " " to " "))
		return 1
	return file ~ knows_all && to ~ /^convert\//
}

/^#[ \t]*include[ \t]*("|<(libutil|record|convert|tests)\/)/ {
	split($0, parts, /["<>]/)
	if (!allowed(FILENAME, parts[2])) {
		printf "%s:%d: %s/ may not include %s\n", FILENAME, FNR, folder(FILENAME), parts[2]
		status = 1
	}
}

END {
	exit status
}
