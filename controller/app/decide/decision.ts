import type { FindingReason } from '../../api/finding.ts';
import { equal } from '../../data/json.ts';
import type { Result } from '../../kube/queue.ts';
import type { Action } from '../model/actions.ts';
import type { App, RecordedApp } from '../model/app.ts';
import type { Assessment } from './status.ts';
import { statusOf } from './status.ts';

/** Actions to perform. With a `result`, the reconcile ends once they have succeeded. */
export type Decision = { actions: Action[]; result?: Result };

export const NOTHING: Decision = { actions: [], result: { type: 'done' } };
export const REFRESH: Decision = { actions: [{ type: 'refresh' }] };
export const AGAIN: Result = { type: 'wait', ms: 0 };

/** Only an edit that the controller watches can clear these. All others are tried again with backoff. */
const LASTING = new Set<FindingReason>([
  'NoRoute',
  'StepFailed',
  'AssertionFailed',
  'FieldLost',
  'FinalizerUndeclared',
  'NameClash',
  'TooLarge',
  'RulesChanged',
  'TargetDeleted',
  'NotCovered',
  'ManifestsNameCopy',
]);

/** Stores the assessment in status, and then decides again. */
export function record(app: RecordedApp, assessment: Assessment): Decision {
  const status = statusOf(app, assessment);
  return { actions: equal(status, app.appMigration.status) ? [] : [{ type: 'writeStatus', status }] };
}

/** Stores the assessment in status, and ends the reconcile. */
export function conclude(app: RecordedApp, assessment: Assessment, result?: Result): Decision {
  const mayPass = assessment.findings.some(({ reason }) => !LASTING.has(reason));
  return { ...record(app, assessment), result: result ?? { type: mayPass ? 'retry' : 'done' } };
}

/** They change nothing, and a fresh read would be wasted on an app that goes on to wait for their answer. */
const NEED_NO_READ = new Set<Action['type']>(['takeSlot', 'scan', 'findReferences', 'probeFence']);

/** For actions that must not rest on a cache. */
export function onFreshReads(app: App, { actions }: Decision): Decision {
  const needsNoRead = actions.every(({ type }) => NEED_NO_READ.has(type));
  return app.freshness === 'cached' && !needsNoRead ? REFRESH : { actions };
}
