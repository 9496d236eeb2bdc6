# Completion for bash. It asks the program, and so always fits its version.
_jobsight() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} verb=${COMP_WORDS[1]} choices=
    if [[ $COMP_CWORD == 1 || $verb == help ]]; then
        choices=$("$1" help 2>&1 | awk '/^  [a-z]/ { print $1 }')
    elif [[ $before == --fmt || $before == --sort ]]; then
        choices=$("$1" "$verb" --fmt help 2>/dev/null | awk '/^Fields:/ { on = 1 } /^$/ { on = 0 } on && /^  [^ ]/ { print $1 }')
    elif [[ $word == -* ]]; then
        choices=$("$1" help "$verb" 2>&1 | awk '/^  -/ { sub(",", "", $1); print $1 }')
    fi
    # Of a list, only the last item is completed.
    local last=${word##*,}
    mapfile -t COMPREPLY < <(compgen -P "${word%"$last"}" -W "$choices" -- "$last")
}
complete -o default -F _jobsight jobsight sonalyze
