exec >/dev/null; PS1='\w\$ '
__sandwire_begin() { builtin printf '%s\0begin\0\0' "$1" 1<&0; return "$2"; }
__sandwire_end() { builtin printf '%s\0%s\0%s\0' "$1" "$2" "${PWD-}" 1<&0; }
__sandwire_status() { return "$1"; }
__sandwire_read() { local p=${PS1-}; [[ $1 == 0 ]] || p=${PS2-}; p=${p//\\[/\\001}; p=${p//\\]/\\002}; __sandwire_status "$2" && :; IFS= builtin read -e -r -p "${p@P}" __sandwire_line || __sandwire_line=exit; [[ -z $__sandwire_line ]] || builtin history -s -- "$__sandwire_line"; }
__sandwire_prompt() { local -; set +xv; builtin bind 'set enable-bracketed-paste off' 2<&- && :; __sandwire_read "$2" "$3"; builtin printf '%s\0line\0%s\0' "$1" "$__sandwire_line" 1<&8; }
__sandwire_settle() { set +H +o history +o emacs +o vi; HISTFILE=; unset TMOUT; }
readonly -f __sandwire_{begin,end,status,read,prompt,settle}
