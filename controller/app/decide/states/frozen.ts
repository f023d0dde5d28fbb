import type { Handover } from '../../../api/app-migration.ts';
import type { Finding } from '../../../api/finding.ts';
import type { RecordedApp } from '../../model/app.ts';
import { finalizersOf, isActiveTarget } from '../../model/member.ts';
import { Batch } from '../batch.ts';
import { carryCopyEdits, settleReceipts } from '../carry-back.ts';
import type { Decision } from '../decision.ts';
import { AGAIN, conclude, NOTHING, onFreshReads } from '../decision.ts';
import { forwardEdits } from '../forwarding.ts';
import { ensureMark } from '../marking.ts';
import { settleMarks } from '../originals.ts';

/** The namespace is being deleted, or `release` is running: nothing new starts, and nothing is left half done. */
export function frozen(app: RecordedApp, ended?: Handover): Decision {
  const marks = new Batch(app);
  if (!app.namespaceTerminating) settleReceipts(app, marks);
  if (!app.namespaceTerminating && marks.isClean) settleMarks(app, marks);
  // No operator acts on an inactive object, so a finalizer on one would hang its deletion for ever.
  for (const member of marks.hasActions ? [] : [...app.originals, ...app.targets.values()]) {
    if (!isActiveTarget(member) && finalizersOf(member).length > 0)
      ensureMark(marks, member, { mark: member.mark, finalizers: [] });
  }
  if (marks.hasActions) return onFreshReads(app, marks);
  // After `release`, nobody may ever come to carry the edits that the inactive side has taken.
  const edits = new Batch(app);
  if (!app.namespaceTerminating) {
    forwardEdits(app, edits, undefined);
    carryCopyEdits(app, edits);
  }
  if (edits.hasActions) return onFreshReads(app, edits);
  if (!edits.isClean)
    return conclude(app, { findings: edits.findings, ended }, ended ? AGAIN : NOTHING.result);
  if (ended === undefined && app.mode === 'releasing') return NOTHING;
  const terminating: Finding = {
    object: app.name,
    reason: 'Terminating',
    message: 'its namespace is being deleted',
  };
  const findings = app.namespaceTerminating ? [terminating] : [];
  return conclude(app, { findings, ended }, ended ? AGAIN : marks.isClean ? NOTHING.result : undefined);
}
