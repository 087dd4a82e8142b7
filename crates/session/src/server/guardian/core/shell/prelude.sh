# The functions of prelude.bash, for a POSIX shell. Its own descriptors never get in a script's way,
# but it has no way to list names, so an alias stands in where its listings are read back.

__sandwire_say() { command printf '/%s<%s:%s>%s/' "$1" "$2" "${3-}" "$1" >&0; }

__sandwire_return() { return "$1"; }

__sandwire_begin() {
    set +exv
    if [ "$2" = terminal ]; then
        command jobs >/dev/null
        set -m
    else
        set +m
        trap 'exit 143' TERM
        command unalias -a
    fi
    __sandwire_say "$1" begin
}

__sandwire_export() {
    command export "$1=$2"
    eval "[ \"\${$1-}\" = \"\$2\" ]" && export "$1"
}

# A shell that is there already keeps its OLDPWD, for `cd -`.
__sandwire_cd() { { command [ "${PWD-}" = "$1" ] && command [ . -ef "$1" ]; } || command cd -- "$1"; }

__sandwire_note_trap() { [ "$3" != EXIT ] || __sandwire_text=$2; }

__sandwire_take_exit_trap() {
    __sandwire_text=
    trap '' XFSZ
    trap >|"$__sandwire_scratch"
    command alias trap=__sandwire_note_trap
    command . "$__sandwire_scratch"
    command unalias trap
    case $__sandwire_text in *__sandwire_save*) return 1 ;; esac
    __sandwire_own_exit_trap
}

__sandwire_run_exit_trap() {
    __sandwire_return "$1" && :
    command eval "$__sandwire_text"
}

__sandwire_own_exit_trap() { trap '{ \__sandwire_save || :; } 2>/dev/null' EXIT; }

__sandwire_save() {
    trap '' XFSZ
    {
        command pwd
        command printf '\0' && export -p && command printf 'umask ' && command umask &&
            command printf '\0'
    } >|"$__sandwire_state"
}

__sandwire_forget() { command unset -v "${1%%=*}"; }

__sandwire_forget_exports() {
    export -p >|"$__sandwire_scratch"
    command alias export=__sandwire_forget
    command . "$__sandwire_scratch"
    command unalias export
}

__sandwire_settle() {
    set +aeCfuvx
    command set +o pipefail
    command unset -v __sandwire_text __sandwire_line __sandwire_input "__sandwire_$1"
    PS1=
    __sandwire_save
    trap - HUP INT QUIT PIPE ALRM TERM CHLD USR1 USR2 WINCH XFSZ
    trap 'trap - INT; command kill -INT $$' VTALRM
    __sandwire_own_exit_trap
    __sandwire_say "$1" ready
}

__sandwire_prompt() {
    if [ "$1" = 0 ]; then command printf '%s$ ' "${PWD-}"; else command printf '> '; fi
    __sandwire_input=line
    IFS= command read -r __sandwire_line && return
    # After half a line, Ctrl-D only drops that.
    [ -n "$__sandwire_line" ] || __sandwire_input=eof
    __sandwire_line=
    command printf '\r\033[K'
}
