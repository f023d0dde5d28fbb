const CONNECTION_FLAG = /^--(?:kubeconfig|context|as|as-group)(=|$)/;

/** Rewrites the spellings that kubectl accepts into those that commander does. */
export function normalizeArguments(given: readonly string[]): string[] {
  // kubectl users write -o=json, where commander would keep the equals sign.
  const args = given.map((arg) => arg.replace(/^(-[a-z])=(?=.)/, '$1'));
  // They also put the cluster before the command, often through an alias.
  let at = 0;
  for (let flag; (flag = CONNECTION_FLAG.exec(args[at] ?? ''));) at += flag[1] === '=' ? 1 : 2;
  const [command, ...rest] = args.slice(at);
  return command === undefined ? args : [command, ...args.slice(0, at), ...rest];
}
