# The line editor of the prompt. Before bash 5.3, `read -e` completes file names only, and it never
# expands history. So a command is typed at the real prompt of a second bash, the editor, which has
# a copy of this shell's state. bash expands PS0 after it has read a command and before it runs it.
# There the editor hands the command back and is killed, so it runs nothing.

# edit STATUS: reads a whole command, and sets $__sandwire_line and $__sandwire_input. It fails if
# there can be no editor, as in a restricted shell.
__sandwire_edit() {
    # PS0 came with bash 4.4.
    [[ $- != *r* ]] && ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)) || builtin return
    # Without stderr, or bash would announce that the editor was killed.
    { (__sandwire_exec_editor "$1") && builtin :; } 2>/dev/null
    builtin local status=$? answer=
    IFS= builtin read -r -d '' answer <"$__sandwire_scratch" || builtin :
    case $status:$answer in
    *:eof) __sandwire_input=eof ;;
    *:dropped) ;;
    137:typed*)
        answer=${answer#*[0-9][ *] }
        __sandwire_line=${answer%$'\n'}
        ;;
    # The guardian has withdrawn the prompt, or Ctrl-C came before it was up.
    130:* | 137:*) builtin printf '\n' ;;
    *) builtin return 1 ;;
    esac
}

__sandwire_exec_editor() {
    builtin trap '' XFSZ
    __sandwire_describe_shell "$1" >|"$__sandwire_scratch" || builtin exit
    # In POSIX mode bash reads $ENV and no other file. That file's last step replaces PROMPT_COMMAND,
    # so an editor that is half set up shows no prompt.
    builtin export ENV="$__sandwire_scratch" PROMPT_COMMAND='exit 1' HISTFILE= || builtin exit
    builtin exec "$BASH" --posix +m -i
}

# describe_shell STATUS: prints the editor's start-up file.
__sandwire_describe_shell() {
    builtin local IFS=$'\n'
    # bash keeps these up itself, or they would break the editor.
    builtin local __sandwire_own='BASH|BASH@(OPTS|PID)|BASH_@(A*|CMDS|COMMAND|LINENO|SOURCE|SUBSHELL|VERSI*)'
    __sandwire_own+='|COLUMNS|LINES|DIRSTACK|EPOCH*|FUNCNAME|GROUPS|LINENO|PIPESTATUS|?(S)RANDOM|SHELLOPTS'
    __sandwire_own+='|?(E)UID|PPID|_|IFS|IGNOREEOF|PS0|PROMPT_COMMAND|HIST@(CMD|CONTROL|FILE|IGNORE|SIZE)'

    builtin printf '%s\n' 'set +o posix' 'shopt -u expand_aliases' 'shopt -s extglob'
    # A login shell with a prompt reads this, and the session's shell was started without one.
    if [[ -z ${BASH_COMPLETION_VERSINFO-} && -r /etc/profile.d/bash_completion.sh ]]; then
        builtin printf '%s\n' '. /etc/profile.d/bash_completion.sh'
    fi
    builtin declare -p $(builtin shopt -s extglob && builtin compgen -v -X "@($__sandwire_own)")
    builtin complete -p
    builtin alias -p
    builtin declare -f
    builtin printf '__sandwire_copy_bindings %q %q %q\n' \
        "$(builtin bind -v)" "$(builtin bind -ps)" "$(builtin bind -X)"
    builtin printf '__sandwire_copy_history %q\n' "$(HISTTIMEFORMAT= builtin history)"
    builtin printf '{\n%s\n__sandwire_start_editor; __sandwire_return %d; }\n' "$(builtin shopt -p)" "$1"
}

# The rest runs in the editor.

# copy_bindings SETTINGS KEYS SHELL_COMMANDS, as `bind` lists them.
__sandwire_copy_bindings() {
    builtin local line own
    # The settings come first, since they choose the keymap.
    while builtin read -r line; do builtin bind "$line"; done <<<"$1"
    own=$(builtin bind -ps)
    if [[ $own != "$2" ]]; then
        while builtin read -r line; do
            [[ $own == *"$line"* ]] || builtin bind "$line"
        done <<<"$2"
    fi
    while builtin read -r line; do builtin bind -x "$line"; done <<<"$3"
}

# copy_history LISTING: as `history` prints it. An entry may have several lines.
__sandwire_copy_history() {
    builtin local lines line entries number first
    entries=()
    builtin mapfile -t lines <<<"$1"
    IFS=' *' builtin read -r first line <<<"$1"
    for line in "${lines[@]}"; do
        # An entry begins with the next number, a star if it was edited, and a space.
        builtin printf -v number %5d $((first + ${#entries[@]}))
        if [[ $line == "$number"[\ *]\ * ]]; then
            entries+=("${line:${#number}+2}")
        elif [[ -n $first ]]; then
            entries[-1]+=$'\n'$line
        fi
    done
    # Entries keep their numbers, for `!42`. Fillers use up the lower ones, and are pushed out.
    HISTSIZE=${#entries[@]}
    for ((number = 1; number < first; number++)); do builtin history -s :; done
    for line in "${entries[@]}"; do builtin history -s -- "$line"; done
}

__sandwire_start_editor() {
    # Each command must reach the history as it was typed, because it is read back from there.
    builtin unset -v HISTCONTROL HISTIGNORE IGNOREEOF
    builtin readonly HISTCONTROL HISTIGNORE HISTSIZE=-1 PS0='$(__sandwire_hand_back)'
    builtin shopt -s cmdhist lithist promptvars extglob
    [[ $__sandwire_startup_flags == *H* ]] || builtin set +H
    # The first two would run a command here. Of a paste, the last would keep only the first command.
    builtin bind -m emacs -u edit-and-execute-command
    builtin bind -m vi-command -r v
    builtin bind 'set enable-bracketed-paste off'
    builtin trap __sandwire_end_of_input EXIT
    PS2+='${__sandwire_continued:=}'
    # Not through `builtin`, after which bash would undo it.
    exec 2>&1
    builtin unset -v PROMPT_COMMAND
    PROMPT_COMMAND='\builtin unset -v __sandwire_continued'
}

__sandwire_end_of_input() {
    # bash has printed "exit", which is not what happens to the session.
    builtin printf '\e[A\r\e[K'
    # bash can also exit at the second prompt, where Ctrl-D is only to drop the command.
    if [[ -v __sandwire_continued ]]; then
        builtin printf dropped
    else
        builtin printf eof
    fi >|"$__sandwire_scratch"
}

__sandwire_hand_back() {
    { builtin printf typed && HISTTIMEFORMAT= builtin history 1; } >|"$__sandwire_scratch"
    builtin kill -KILL $$
}

readonly -f __sandwire_{edit,exec_editor,describe_shell,start_editor,end_of_input,hand_back}
readonly -f __sandwire_copy_{bindings,history}
