import type { Finding } from '../api/finding.ts';
import { objectKey } from '../api/object.ts';
import type { Work } from './actions.ts';
import { childrenOf, orphanChildren } from './children.ts';
import { demandMark, finalizersOf, nextMark, ownersLast } from './marking.ts';
import { canOwn, ownersOf } from './owners.ts';
import type { App, Member } from './view.ts';
import { inState } from './view.ts';

/** The children of originals cannot follow to a target cluster, so their user says what becomes of them. */
function strandsChildren(app: App, doomed: readonly Member[]): boolean {
  return app.setup.remote && doomed.every(({ kind }) => kind.side === 'Source');
}

/** Whether a fresh scan of every kind shows that deleting `doomed` would take nothing with it unasked. */
export function ownNothing(app: App, work: Work, doomed: readonly Member[]): boolean {
  if (work.attempt({ type: 'scan', id: 'scan' }) !== 'done') return false;
  const byUid = new Map(doomed.map((member) => [member.uid, member]));
  const isStranded = strandsChildren(app, doomed);
  const accountedFor = new Set(isStranded && app.record?.spec.children ? childrenOf(app) : []);
  const fix = isStranded
    ? 'it cannot follow to the target cluster: run shadowshift complete with --children orphan or --children delete'
    : 'delete it, or remove that ownerReference';
  const findings = [...app.children].flatMap(([uid, scanned]): Finding[] => {
    if (accountedFor.has(scanned)) return [];
    const child = app.byUid.get(uid)?.stored ?? scanned;
    const owner = ownersOf(child).flatMap((reference) => byUid.get(reference.uid) ?? [])[0];
    if (owner === undefined || byUid.has(uid) || !canOwn(owner.stored, child)) return [];
    const message = `deleting ${owner.key} would delete it too`;
    return [
      {
        object: objectKey(child),
        reason: 'ChildRemains',
        message,
        fix,
      },
    ];
  });
  work.findings.push(...findings);
  return findings.length === 0;
}

/**
 * The only way that shadowshift deletes: behind the fence, finalizers off first so that no operator
 * cleans up, and then with both preconditions.
 */
export function remove(app: App, work: Work, doomed: readonly Member[]): void {
  if (doomed.length === 0 || !ownNothing(app, work, doomed)) return;
  if (strandsChildren(app, doomed) && app.record?.spec.children === 'Orphan') {
    orphanChildren(app, work, doomed);
    if (!work.clean) return;
  }
  const held = doomed.filter((member) => !inState(member, 'released') || finalizersOf(member).length > 0);
  for (const member of held)
    demandMark(work, member, { mark: nextMark(app, member, 'released'), finalizers: [] });
  if (held.length > 0) return;
  for (const { uid, kind, stored } of ownersLast(doomed)) {
    work.attempt({ type: 'delete', id: `delete ${uid}`, kind, object: stored });
  }
}
