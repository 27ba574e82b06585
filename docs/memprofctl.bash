# Bash completion for memprofctl. The build fills in the two tables from the program's own.

# Prints the names that a report of the daemon has in its first columns, where they need no quoting.
_memprofctl_ask() {
	local columns=$1

	shift
	timeout 2 "$program" "$@" --csv 2>/dev/null | tail -n +2 | cut -d, -f"$columns" | tr , = |
		grep -x '[[:alnum:]_.:=/+-]\+'
}

# Completes $cur as the value of an option, or as an operand, that has this placeholder.
_memprofctl_value() {
	local option=$1 placeholder=$2 names=
	local -A choices=(
		# @CHOICES@
	)

	case $option:$placeholder in
	*service:*) names=$(_memprofctl_ask 1 services) ;;
	*host:*) names=$(_memprofctl_ask 1 query --group host --limit 0) ;;
	*build:*) names=$(_memprofctl_ask 1 query --group build --limit 0) ;;
	*label:*) names=$(_memprofctl_ask 1,2 labels) ;;
	*:*CONTEXT*) names=$(_memprofctl_ask 1 query) ;;
	*:*FILE* | *:*PATH*  | *:*DIR*) _filedir ;;
	*) names=${choices[$placeholder]//,/} ;;
	esac
	[[ $names ]] || return 0
	mapfile -t COMPREPLY < <(compgen -W "${names/label:KEY/label:}" -- "$cur")
	[[ ${COMPREPLY[*]} != label: ]] || compopt -o nospace
	# Bash replaces only what follows the last = or : of the word.
	[[ $cur != *[=:]* ]] || COMPREPLY=("${COMPREPLY[@]#"${cur%"${cur##*[=:]}"}"}")
}

_memprofctl() {
	local program=$1 cur prev words cword word index operands=
	local -a known options
	local -A commands=(
		# @COMPLETION@
	)

	_init_completion -n =: || return
	if ((cword == 1)) || [[ ${words[1]} == help ]]; then
		mapfile -t COMPREPLY < <(compgen -W "${!commands[*]} help --help --version" -- "$cur")
		return
	fi
	for ((index = 2; index < COMP_CWORD; index++)); do
		[[ ${words[1]} == run && ${COMP_WORDS[index]} == -- ]] || continue
		_command_offset $((index + 1))
		return
	done
	if [[ $cur == --*=* ]]; then
		prev=${cur%%=*}
		cur=${cur#*=}
	fi
	read -ra known <<<"${commands[${words[1]:-none}]}"
	for word in "${known[@]}"; do
		case $word in
		"$prev="*) _memprofctl_value "$prev" "${word#*=}" && return ;;
		-*[!-]*) options+=("${word%%=*}") ;;
		*) operands+=" $word" ;;
		esac
	done
	if [[ $cur == -* || ! $operands || ${words[1]} == run ]]; then
		mapfile -t COMPREPLY < <(compgen -W "${options[*]}" -- "$cur")
	elif [[ $operands == " "[[:lower:]]* ]] && ((cword == 2)); then
		mapfile -t COMPREPLY < <(compgen -W "$(tr '|' ' ' <<<"${operands% [[:upper:]]*}")" -- "$cur")
	else
		_memprofctl_value "" "$operands"
	fi
}

complete -F _memprofctl memprofctl
