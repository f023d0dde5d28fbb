// What becomes of one entry of a Migration's spec.requests.
import type { AppMigration } from '../api/app-migration.ts';
import { findCondition } from '../api/conditions.ts';
import type { AppRequest, RequestOutcome } from '../api/requests.ts';
import { REQUEST_ANNOTATION } from '../api/requests.ts';
import type { JsonObject } from '../data/json.ts';
import { digest } from '../data/json.ts';
import { isObserved, restsOn } from '../progress/app.ts';
import { hasArrived } from '../progress/arrival.ts';

function idOf(request: AppRequest): string {
  return digest(request, 8);
}

/** The Migration's status remembers it too, as a deleted AppMigration comes back without annotations. */
function isPassedOn(
  request: AppRequest,
  { metadata }: AppMigration,
  earlier: RequestOutcome | undefined,
): boolean {
  return [earlier?.passedOn, metadata.annotations?.[REQUEST_ANNOTATION]].includes(idOf(request));
}

/**
 * The patch that passes a request on, if one is due. Each is passed on once, so that an emergency
 * rollback, by a person or a policy, is not undone by what Git still says.
 */
export function patchFor(
  request: AppRequest,
  appMigration: AppMigration,
  earlier: RequestOutcome | undefined,
): JsonObject | undefined {
  if (isPassedOn(request, appMigration, earlier)) return undefined;
  const { resourceVersion } = appMigration.metadata;
  const metadata = { resourceVersion, annotations: { [REQUEST_ANNOTATION]: idOf(request) } };
  if (appMigration.status?.completing) return { metadata };
  if (request.state !== 'Mirrored') return { metadata, spec: { state: request.state, force: null } };
  const resolve = request.discardEdits && !restsOn('Source', appMigration) ? 'Source' : undefined;
  return { metadata, spec: { state: request.state, hold: true, resolve } };
}

export function outcomeOf(
  request: AppRequest,
  appMigration: AppMigration | undefined,
  earlier: RequestOutcome | undefined,
): RequestOutcome {
  const { app } = request;
  if (appMigration === undefined) {
    const message = 'the Migration has no app of this name';
    return { app, passedOn: earlier?.passedOn, result: 'NoSuchApp', message };
  }
  const outcome = (result: RequestOutcome['result'], message?: string): RequestOutcome => ({
    app,
    passedOn: idOf(request),
    result,
    message,
  });
  const { spec, status } = appMigration;
  if (spec.state !== request.state && !(spec.state === 'Completed' && request.state === 'CutOver')) {
    return status?.completing
      ? outcome('Blocked', 'it is completed, and there is no way back')
      : outcome('Overridden', `it has since been set to ${spec.state}; change attempt to ask again`);
  }
  if (hasArrived(appMigration)) return outcome('Done');
  const { reason = 'Copying' } = findCondition(status?.conditions, 'Ready') ?? {};
  const isStuck = isObserved(appMigration) && (status?.phase === 'Blocked' || reason === 'Aborted');
  return outcome(isStuck ? 'Blocked' : 'Pending', `${reason}; see shadowshift diff ${spec.migration} ${app}`);
}
