# What the guardian's lines call. Each command is a builtin by name, because any other name may be
# a function of the user's. $__sandwire_state and $__sandwire_scratch are files in memory.

# say NONCE KIND TEXT
__sandwire_say() { builtin printf '/%s<%s:%s>%s/' "$1" "$2" "${3-}" "$1" >&2; }

__sandwire_return() { builtin return "$1"; }

# begin NONCE pipes|terminal
__sandwire_begin() {
    builtin set +exv
    if [[ $2 == terminal ]]; then
        # Or the ends of earlier jobs would be announced in this one's output.
        builtin jobs
        builtin set -m
        builtin shopt -s expand_aliases
    else
        builtin set +m
        # An interactive shell would ignore it.
        builtin trap '\builtin exit 143' TERM
    fi
    __sandwire_say "$1" begin
}

# export NAME VALUE; it fails if the variable has not got that value afterwards.
__sandwire_export() {
    builtin export "$1=$2"
    [[ ${!1-} == "$2" ]] && builtin export "$1"
}

# A shell that is there already keeps its OLDPWD, for `cd -`.
__sandwire_cd() { [[ ${PWD-} == "$1" && . -ef $1 ]] || builtin cd -- "$1"; }

# Puts the command's EXIT trap, if it has set one, into the scratch file.
__sandwire_take_exit_trap() {
    builtin trap '' XFSZ
    builtin trap -p EXIT >|"$__sandwire_scratch" || builtin return
    IFS= builtin read -r -d '' __sandwire_text <"$__sandwire_scratch"
    [[ $__sandwire_text != *__sandwire_save* ]] || builtin return
    __sandwire_own_exit_trap
    builtin eval "builtin set -- $__sandwire_text"
    builtin printf '%s\n' "${3-}" >|"$__sandwire_scratch"
}

__sandwire_run_exit_trap() {
    __sandwire_return "$1" && builtin :
    builtin . "$__sandwire_scratch"
}

__sandwire_own_exit_trap() { builtin trap '{ \__sandwire_save || \builtin :; } >&- 2>&-' EXIT; }

# What a later shell of the session inherits: the directory, a NUL, a script, and a NUL.
__sandwire_save() {
    builtin trap '' XFSZ
    {
        builtin pwd || builtin printf '%s\n' "${PWD-}"
        builtin printf '\0' && builtin export -p && builtin export -pf && builtin umask -p &&
            builtin printf '\0'
    } >|"$__sandwire_state"
}

__sandwire_forget_exports() {
    builtin local IFS=$'\n'
    builtin unset -v $(builtin compgen -e)
}

# While earlier commands have jobs running, a bare `wait` waits for the later ones alone.
__sandwire_spare_old_jobs() {
    builtin trap '' XFSZ
    [[ -n ${!-} ]] && builtin jobs -p >|"$__sandwire_scratch" || builtin return
    IFS= builtin read -r -d '' __sandwire_old_jobs <"$__sandwire_scratch"
    [[ -n $__sandwire_old_jobs ]] || builtin return
    builtin declare -F wait >/dev/null || wait() { __sandwire_wait "$@"; }
}

__sandwire_wait() {
    if (($#)); then
        builtin wait "$@"
        builtin return
    fi
    builtin local pid IFS=$'\n'
    for pid in $(builtin jobs -p); do
        [[ $IFS$__sandwire_old_jobs == *"$IFS$pid$IFS"* ]] || builtin wait "$pid" || builtin :
    done
}

# settle NONCE: undoes all that could reach into the next command, and says whether it could.
__sandwire_settle() {
    builtin enable . : cd eval exec export jobs kill local printf pwd read return set shopt trap unset &&
        builtin set -B +aeCEfHkTtuvx +o pipefail +o posix +o history +o emacs +o vi ||
        builtin return
    __sandwire_spare_old_jobs
    builtin shopt -u expand_aliases extdebug promptvars
    builtin shopt -s interactive_comments
    builtin unset -f exec
    builtin unset -v BASH_XTRACEFD FUNCNEST PROMPT_COMMAND TMOUT __sandwire_{text,line,input,"$1"}
    __sandwire_save
    builtin trap - {1..25} {27..31}
    # The guardian sends this to have the rest of a command dropped. SIGINT would not do, because
    # the shell goes on when a child has handled that.
    builtin trap '\builtin trap - INT; \builtin kill -INT $$' VTALRM
    __sandwire_own_exit_trap
    __sandwire_say "$1" ready
}

# prompt 0|1 STATUS: reads at the first prompt or the second. $__sandwire_input is then `eof`, or
# `line` with the text in $__sandwire_line.
__sandwire_prompt() {
    __sandwire_input=line __sandwire_line=
    [[ $1 == 0 ]] && __sandwire_edit "$2" || __sandwire_read_line "$@"
    [[ -z $__sandwire_line ]] || builtin history -s -- "$__sandwire_line"
}

__sandwire_read_line() {
    builtin local prompt="${PS1-}"
    [[ $1 == 0 ]] || prompt=${PS2-}
    prompt=${prompt//\\[/\\001}
    prompt=${prompt//\\]/\\002}
    builtin shopt -s promptvars
    builtin bind 'set enable-bracketed-paste off' 2>&-
    __sandwire_return "$2" && builtin :
    IFS= builtin read -e -r -p "${prompt@P}" __sandwire_line && builtin return
    __sandwire_input=eof
    builtin printf '\r\e[K'
}

readonly __sandwire_{state,scratch}
readonly -f __sandwire_{say,return,wait,term,begin,export,cd,save,settle,prompt,read_line}
readonly -f __sandwire_{take,run,own}_exit_trap
