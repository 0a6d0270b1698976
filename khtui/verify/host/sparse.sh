# Stands in for sparse as Kbuild's CHECK. It puts a known fault after the file's last line, and
# lists the file in .khtui-sparsed only if sparse reports that fault.
folder=$(mktemp -d) && trap 'rm -rf "$folder"' EXIT
count=$#
for word; do
	shift
	count=$((count - 1))
	if [ $count = 0 ]; then source=$word; else set -- "$@" "$word"; fi
done

# sparse 0.6.4 lacks two things that newer kernels use. A comma drops a type's qualifiers too.
if echo 'static int a; static __typeof_unqual__(a) b;' | sparse - 2>&1 | grep -q .; then
	set -- "$@" '-D__typeof_unqual__(x)=__typeof__(((void)0, *(__typeof__(x) *)0))' \
		'-D__builtin_strlen(s)=__builtin_choose_expr(__builtin_constant_p(s), sizeof(s) - 1, __builtin_strlen(s))'
fi

unit=$folder/unit.c
printf '#include "%s"\nstatic int *khtui_end(void) { return 0; }\n' "$(realpath -s "$source")" >"$unit"
set -- -fdiagnostic-prefix -fmax-errors=unlimited -fmax-warnings=unlimited "$@" "$unit"
reached_end() { grep -q "^$unit:2:.*NULL pointer" "$folder/said"; }
sparse "$@" >"$folder/said" 2>&1
# After an error it gives no warnings, but goes on giving errors.
reached_end || sparse -Wsparse-error "$@" >"$folder/said" 2>&1
if reached_end; then realpath -s "$source" >>"${KHTUI_SPARSED:-.khtui-sparsed}"; fi
grep -v "^$unit:" "$folder/said" >&2
exit 0
