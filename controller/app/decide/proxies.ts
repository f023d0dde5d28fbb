import type { AppMigrationStatus } from '../../api/app-migration.ts';
import { SIDES } from '../../api/app-migration.ts';
import type { Finding } from '../../api/finding.ts';
import { missingInactive, showsInactive } from '../../api/inactive.ts';
import { groupOf } from '../../api/object.ts';
import type { App, RecordedApp } from '../model/app.ts';
import type { Member } from '../model/member.ts';
import { isBehindProxy, missingWatch, proxiesOf } from '../model/proxies.ts';

const MAX_REFUSED_DELETES = 20;

/** For a cutover only. What an earlier release stored has no `inactive`, and a proxy knows only its own file. */
export function undeclaredInactive({ setup: { spec, name }, proxies, name: object }: App): Finding[] {
  const finding = (problem: string, fix: string): Finding[] => [
    {
      object,
      reason: 'InactiveUndeclared',
      message: `${problem}, so an operator might destroy what it loses sight of`,
      fix,
    },
  ];
  const missing = missingInactive(spec);
  if (missing.length > 0) {
    const fix = `answer the questions that shadowshift plan asks, and set it with kubectl patch migration ${name} --type merge`;
    return finding(`the Migration lacks ${missing.join(' and ')}`, fix);
  }
  return SIDES.flatMap((side) => {
    const declared = spec.operators[side === 'Source' ? 'source' : 'target'];
    const stale = proxies && proxiesOf(proxies, side).find(({ inactive }) => inactive !== declared.inactive);
    if (!stale || !showsInactive(declared)) return [];
    return finding(
      `a proxy of the ${side.toLowerCase()} operator runs with inactive: ${stale.inactive ?? 'Hide'}, not ${declared.inactive}`,
      "restart it with this version of shadowshift and the Migration's present file",
    );
  });
}

/** For a cutover only: a rollback must work in an outage. An operator need not watch the shared kinds that it reads. */
export function absentOperator(
  { setup, proxies, name: object }: App,
  incoming: readonly Member[],
): Finding[] {
  const proxied = incoming.filter(isBehindProxy);
  const own = proxied.filter(({ kind }) => !kind.shared);
  const example = own[0] ?? proxied[0];
  if (proxies === undefined || example === undefined) return [];
  if (proxies.problem !== undefined) {
    const fix = 'let the controller list and watch Leases, as shadowshift rbac does';
    return [
      {
        object,
        reason: 'Unknown',
        message: `cannot tell whether the new operator runs: ${proxies.problem}`,
        fix,
      },
    ];
  }
  if (proxies.notUpgraded !== undefined) return [{ object, ...proxies.notUpgraded }];
  const live = proxiesOf(proxies, 'Target');
  if (setup.originals === 'Source' && live.some(({ keepOriginals }) => !keepOriginals)) {
    const message =
      "a proxy of the new operator runs without spec.keepOriginals, and would show it the copies' UIDs";
    return [
      { object, reason: 'OperatorAbsent', message, fix: "restart it with the Migration's present file" },
    ];
  }
  const isWatched =
    own.length > 0
      ? own.some((member) => missingWatch(proxies, member) === undefined)
      : live.some(({ watching }) => watching.length > 0);
  if (isWatched) return [];
  if (live.length === 0) {
    const fix = 'start the new operator behind shadowshift proxy, and see that the proxy may write its Lease';
    return [
      { object, reason: 'OperatorAbsent', message: 'no proxy of the new operator has a live Lease', fix },
    ];
  }
  const { apiVersion, kind } = example.kind.resource;
  const api = `${groupOf(apiVersion)}/${missingWatch(proxies, example)}`;
  const message = `the new operator's proxy runs, but no operator watches ${kind} in ${api} through it`;
  const fix =
    "check the operator's log, its version, its RBAC and the namespaces that it watches; a kind that it only reads needs shared: true";
  return [{ object, reason: 'OperatorAbsent', message, fix }];
}

/** Status keeps each after its proxy has gone, with the time at which it was first reported. */
export function refusedDeletes({
  proxies,
  name,
  appMigration,
}: RecordedApp): AppMigrationStatus['refusedDeletes'] {
  const all = [...(appMigration.status?.refusedDeletes ?? [])];
  for (const { side, refusedDeletes: reported } of proxies?.leases ?? []) {
    for (const { object, apps, at } of reported) {
      const isKnown = all.some((each) => each.object === object && each.side === side);
      if (apps.includes(name) && !isKnown && all.length < MAX_REFUSED_DELETES) all.push({ object, side, at });
    }
  }
  return all.length > 0 ? all : undefined;
}
