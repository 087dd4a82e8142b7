# For bash and sh alike.

# term NAME: sets TERM, unless a command has set one of its own.
__sandwire_term() {
    case ${__sandwire_term_set-}:${TERM-} in
    dumb:dumb | xterm-256color:xterm-256color | :dumb | :xterm-256color)
        __sandwire_export TERM "$1" && __sandwire_term_set=$1
        ;;
    esac
}

# merge_path INHERITED: a login profile may set PATH anew, and so drop what the client had on it,
# such as a venv. This keeps the inherited PATH whole, with the new directories before and after it.
__sandwire_merge_path() {
    set -- "$1" "${PATH-}:" "" "" before
    while [ -n "$2" ]; do
        case :$1: in
        *:"${2%%:*}":*) set -- "$1" "${2#*:}" "$3" "$4" after ;;
        *) case $5 in
            before) set -- "$1" "${2#*:}" "$3${2%%:*}:" "$4" before ;;
            after) set -- "$1" "${2#*:}" "$3" "$4:${2%%:*}" after ;;
            esac ;;
        esac
    done
    export PATH="$3$1$4"
}
