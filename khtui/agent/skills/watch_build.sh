# Runs the command $1, and ends with a line that says so if the test could not even be built.
# The other arguments are the changed files. The tools themselves are asked, not their output.
command=$1
shift
watch=$(mktemp -d) && trap 'rm -rf "$watch"' EXIT

stand_in() {
	real=$(command -v "$1") || return
	printf '#!/bin/sh\n"%s" "$@" && exit\nstatus=$?\n%s && : >"%s/failed"\nexit $status\n' \
		"$real" "${2//REAL/\"$real\"}" "$watch" >"$watch/$1"
	chmod +x "$watch/$1"
}
# A Makefile's probe of a compiler's options may fail, and names no file.
for tool in cc gcc clang c++ g++ clang++ rustc; do
	stand_in $tool '(for word; do [ -f "$word" ] && exit; done; exit 1)'
done
# If make cannot even say what it would do, no recipe is to blame.
stand_in make '! REAL -n "$@" >/dev/null 2>&1'

PATH=$watch:$PATH bash -c "$command"
status=$?
for file; do
	[ -f "$file" ] && case $file in
	*.sh) bash -n "$file" ;;
	*.py) python3 -c 'import ast, sys; ast.parse(open(sys.argv[1], "rb").read())' "$file" ;;
	esac >/dev/null 2>&1 || [ ! -f "$file" ] || : >"$watch/failed"
done
[ ! -e "$watch/failed" ] || printf '\n%s\n' "[The test did not build.]"
exit $status
