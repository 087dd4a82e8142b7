__sandwire_begin() { command printf '%s\0begin\0\0' "$1" >&0; return "$2"; }
__sandwire_end() { command printf '%s\0%s\0%s\0' "$1" "$2" "${PWD-}" >&0; }
__sandwire_prompt() { if [ "$2" = 0 ]; then printf '%s$ ' "${PWD-}"; else printf '> '; fi; IFS= read -r __sandwire_line || __sandwire_line=exit; command printf '%s\0line\0%s\0' "$1" "$__sandwire_line" >&8; }
