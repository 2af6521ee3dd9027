# shellcheck shell=bash
# Flags are read from each command's own help, so they cannot fall behind.

_podkeeper() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} program=${COMP_WORDS[0]}
  local index operands=() context=() choices=''
  for ((index = 1; index < COMP_CWORD; index++)); do
    case ${COMP_WORDS[index]} in
    --state-dir | -n | --namespace)
      context+=("${COMP_WORDS[@]:index:2}")
      ((++index))
      ;;
    --config | --manifests | --node-name | --cgroup-root | --tail | -o | --output | -l | --selector | -c | --container | \
      --join | --listen | --etcd | --address | --ttl | --user | --role | --replicas | --grace-period | --cascade | --name | --sort-by)
      ((++index))
      ;;
    -*) ;;
    *) operands+=("${COMP_WORDS[index]}") ;;
    esac
  done

  case $before in
  -o | --output)
    choices='json yaml'
    [[ ${operands[0]:-} != get ]] || choices+=' wide name'
    ;;
  --role) choices='view edit admin cluster-admin' ;;
  --sort-by) choices='cpu memory' ;;
  --state-dir | --config | --manifests | --filename) ;;
  *)
    case "$word:${operands[*]}" in
    -*) choices=$("$program" "${operands[@]:0:2}" --help 2>/dev/null | grep '^  -' | grep -oE -- '--[a-z-]+') ;;
    *:) choices='run agent coordinator token kubeconfig credentials backup restore get describe top logs exec port-forward apply delete scale image validate doctor shutdown' ;;
    *:credentials) choices='list revoke' ;;
    *:image) choices='pull import list remove' ;;
    *:shutdown) choices='plan start cancel report' ;;
    *:get | *:describe | *:delete) choices='pods deployments replicasets statefulsets daemonsets jobs cronjobs services nodes configmaps secrets pvc pv events' ;;
    *:scale) choices='deployments replicasets statefulsets' ;;
    *:top) choices='nodes pods' ;;
    *:get\ * | *:describe\ * | *:delete\ * | *:scale\ * | *:top\ * | *:logs | *:exec | *:port-forward)
      choices=$("$program" get "${operands[1]:-pods}" -o name "${context[@]}" 2>/dev/null | cut -d / -f 2)
      ;;
    esac
    ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _podkeeper podkeeper
