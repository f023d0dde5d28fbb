import type { Side } from '../../api/app-migration.ts';
import type { Finding } from '../../api/finding.ts';
import { groupKind, groupOf, versionOf } from '../../api/object.ts';
import type { ProxyLease } from '../../api/proxy-lease.ts';
import { covers } from '../../api/proxy-lease.ts';
import { byNewest } from '../../api/shadow-crd.ts';
import type { Member } from './member.ts';
import { inState } from './member.ts';

/** What the operators' proxies report. */
export type Proxies = {
  /** The live ones, each with the side that it serves in this Migration. */
  leases: readonly ProxyLease[];
  /** On the way home the first release watches the kind all along, and the version that it watches shows its upgrade. */
  comparesVersions: boolean;
  /** On the way home: why the first release does not count as upgraded, though it may watch the right version. */
  notUpgraded?: Pick<Finding, 'reason' | 'message' | 'fix'>;
  /** Why the Leases may be out of date. */
  problem?: string;
};

export function isBehindProxy({ kind }: Member): boolean {
  return kind.operator.standby === 'Proxy';
}

export function proxiesOf({ leases }: Proxies, side: Side): ProxyLease[] {
  return leases.filter((lease) => lease.side === side);
}

function watchesOf({ watching }: ProxyLease, { kind, stored }: Member): ProxyLease['watching'] {
  return watching.filter(
    (watched) =>
      groupKind(watched) === groupKind(kind.resource) &&
      (watched.namespace === undefined || watched.namespace === stored.metadata.namespace),
  );
}

/** The proxies whose operator watches this object. */
function watchersOf(proxies: Proxies, member: Member): ProxyLease[] {
  return proxiesOf(proxies, member.kind.side).filter((lease) => watchesOf(lease, member).length > 0);
}

/**
 * The version in which the incoming operator has yet to watch this object, if there is one. On the way home, an upgraded
 * first release watches a version that the second does, and that need not be the one that the rules name.
 */
export function missingWatch(proxies: Proxies, member: Member): string | undefined {
  const { apiVersion, kind } = member.kind.resource;
  const own = versionOf(apiVersion);
  const watched = proxiesOf(proxies, 'Target')
    .flatMap((lease) => watchesOf(lease, member))
    .map((each) => versionOf(each.apiVersion));
  if (!proxies.comparesVersions) return watched.length > 0 ? undefined : own;
  const ofSecond = proxiesOf(proxies, 'Source')
    .flatMap(({ watching }) => watching)
    .filter((each) => each.kind === kind && groupOf(each.apiVersion) !== groupOf(apiVersion))
    .map((each) => versionOf(each.apiVersion));
  const isCurrent = (name: string): boolean => byNewest({ name }, { name: own }) <= 0;
  if (ofSecond.length === 0) return watched.some(isCurrent) ? undefined : own;
  // One is enough, as an operator may start to watch another only once it has an object.
  const wanted = ofSecond.some(isCurrent) ? ofSecond.filter(isCurrent) : ofSecond;
  return wanted.some((version) => watched.includes(version)) ? undefined : wanted[0];
}

/** Whether every proxy of the outgoing operator has seen the draining marks, and has no earlier write in flight. */
export function isDrained(proxies: Proxies | undefined, outgoing: readonly Member[]): boolean {
  return outgoing.every((member) => {
    if (member.kind.operator.standby === 'None') return true;
    if (!isBehindProxy(member)) return false;
    // A receipt lapses when its object is closed, which happens only after the drain.
    if (inState(member, 'outgoing')) return true;
    const watchers = proxies ? watchersOf(proxies, member) : [];
    return (
      watchers.length > 0 &&
      watchers.every(({ drained }) => drained.some((receipt) => covers(receipt, member.stored.metadata)))
    );
  });
}
