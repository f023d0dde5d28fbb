import type { Direction } from '../../api/app-migration.ts';
import type { Finding } from '../../api/finding.ts';
import { isTerminating } from '../../api/object.ts';
import type { App } from '../model/app.ts';
import { isDeletedByTeam, isLinked, twinsOf } from '../model/identity.ts';
import type { Member, Source } from '../model/member.ts';
import type { Batch } from './batch.ts';
import { childMoves } from './children.ts';
import type { MarkChange } from './marking.ts';
import { markWrite } from './marking.ts';
import type { Sides } from './sides.ts';

function needsChildren(app: App, source: Source): boolean {
  const twins = twinsOf(app, source);
  return twins === undefined || !isLinked(app.setup, twins);
}

/** A rollback deletes nothing, so it goes ahead. Children that are found later are re-pointed then. */
export function unknownChildren(app: App, direction: Direction): Finding[] {
  if (app.childrenUnknown === undefined || direction === 'Rollback') return [];
  if (app.setup.originals && !app.activeSources.some((source) => needsChildren(app, source))) return [];
  const fix =
    "restore that API or shadowshift's access to it, or list the children's kinds in spec.childKinds";
  return [
    { object: app.name, reason: 'Unknown', message: `the children are unknown: ${app.childrenUnknown}`, fix },
  ];
}

export function terminating(app: App, { outgoing, incoming }: Sides): Finding[] {
  return [...outgoing, ...incoming]
    .filter((member) => isTerminating(member.stored) && !isDeletedByTeam(app, member))
    .map(({ key }) => ({
      object: key,
      reason: 'Terminating',
      message: 'it is being deleted',
      fix: 'let its deletion finish',
    }));
}

export function tryChildMoves(app: App, batch: Batch, { outgoing }: Sides): void {
  for (const move of childMoves(app, outgoing).moves) batch.add({ ...move, dryRun: true });
}

/** Tries out, as dry runs, every write that would follow the commit. Each is tried once, however often this runs. */
export function tryWritesAfterCommit(app: App, batch: Batch, sides: Sides, handoverId: string): void {
  const tryMark = (member: Member, change: () => MarkChange): void => {
    const question = { ...markWrite(member, { mark: member.mark }), basis: 'after the commit', dryRun: true };
    if (app.outcomes.of(question) !== undefined) return void batch.add(question);
    batch.add({ ...question, object: markWrite(member, change()).object });
  };
  tryChildMoves(app, batch, sides);
  for (const member of sides.incoming) tryMark(member, () => sides.activation(member, handoverId));
  for (const member of sides.outgoing) tryMark(member, () => sides.deactivation(member));
}
