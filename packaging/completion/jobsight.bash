# Completion for bash. It asks the program, and so always fits its version.
_jobsight() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} verb=${COMP_WORDS[1]} choices=
    # Of a list, only the last item is completed.
    local last=${word##*,}
    if [[ $COMP_CWORD == 1 || $verb == help ]]; then
        choices=$("$1" help 2>&1 | awk '/^  [a-z]/ { print $1 }')
    elif [[ $before == --fmt || $before == --sort ]]; then
        choices=$("$1" "$verb" --fmt help 2>/dev/null | awk '/^Fields:/ { on = 1 } /^$/ { on = 0 } on && /^  [^ ]/ { print $1 }')
        # A minus sorts downwards, and a name takes hyphens or underscores.
        last=${last#-}
        case $last in *-*) choices=${choices//_/-} ;; *_*) choices=${choices//-/_} ;; esac
    elif [[ $word == -* ]]; then
        choices=$("$1" help "$verb" 2>&1 | awk '/^  -/ { for (i = 1; $i ~ /^-/; i++) print $i }' | tr -d ,)
    elif [[ $COMP_CWORD == 2 ]]; then
        choices=$("$1" help "$verb" 2>&1 | sed -n '1s/.*OPTION//p' | grep -o '[a-z][a-z-]*')
    fi
    mapfile -t COMPREPLY < <(compgen -P "${word%"$last"}" -W "$choices" -- "$last")
}
complete -o default -F _jobsight jobsight sonalyze
