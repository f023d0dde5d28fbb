import type { Finding } from '../../api/finding.ts';
import { isInactive } from '../../api/marks.ts';
import type { KubeObject } from '../../api/object.ts';
import { isTerminating, objectKey } from '../../api/object.ts';
import { formatPath } from '../../data/path.ts';
import { adviceOn } from '../../references/advice.ts';
import { findReferences, isGuess, referentOf } from '../../references/find.ts';
import { isRightBehindProxy, successorAmong } from '../../references/successor.ts';
import type { ReferenceQuestion } from '../model/actions.ts';
import type { RecordedApp } from '../model/app.ts';
import { activeTargetsOf } from '../model/app.ts';
import { ownersOf } from '../model/owners.ts';
import type { Setup } from '../model/setup.ts';
import { oldNamesIn } from '../model/setup.ts';
import type { Batch } from './batch.ts';

/** Whether nothing that stays behind names the app's originals. */
export function areUnreferenced(app: RecordedApp, batch: Batch): boolean {
  if (app.appMigration.spec.force) return true;
  const originals = app.originals.map((original) => {
    const targets = activeTargetsOf(app, original).map(({ stored }) => stored);
    return { key: original.key, uid: original.uid, successor: successorAmong(targets, original.stored.kind) };
  });
  return batch.add({ type: 'findReferences', appMigration: app.appMigration, originals });
}

/** Nobody acts on an inactive object, and a child that cannot follow to a target cluster has its own fate. */
function staysBehind(setup: Setup, { originals }: ReferenceQuestion, holder: KubeObject): boolean {
  const isStranded =
    setup.remote && ownersOf(holder).some(({ uid }) => originals.some((each) => each.uid === uid));
  return !isTerminating(holder) && !isInactive(holder) && !isStranded;
}

/** One finding for each reference that would dangle once the originals are deleted. */
export function danglingReferences(
  setup: Setup,
  question: ReferenceQuestion,
  holders: readonly KubeObject[],
): Finding[] {
  const originals = new Map(question.originals.map((original) => [original.key, original]));
  const inHolder = (holder: KubeObject): Finding[] =>
    findReferences(holder, oldNamesIn(setup)).flatMap((reference): Finding[] => {
      const original = originals.get(referentOf(reference, holder.metadata.namespace) ?? '');
      if (!original || isGuess(reference) || isRightBehindProxy(setup.spec, holder, reference)) return [];
      const advice = adviceOn(setup.spec, holder, reference, original.successor);
      const fix = setup.isSourceKind(holder)
        ? 'cut its app over first'
        : setup.remote
          ? 'move it to the target cluster, or delete it'
          : advice.fix;
      const message = `${advice.message}, which completing would delete`;
      return [
        {
          object: objectKey(holder),
          path: formatPath(reference.path),
          reason: 'StillReferenced',
          message,
          fix,
        },
      ];
    });
  return holders.filter((holder) => staysBehind(setup, question, holder)).flatMap(inHolder);
}
