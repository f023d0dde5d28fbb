import { randomBytes } from 'node:crypto';
import type { Schema } from '../api/crd.ts';
import type { Finding } from '../api/finding.ts';
import { readMark, withMark, withoutMarks } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import { groupKind, objectKey } from '../api/object.ts';
import { messageOf } from '../data/errors.ts';
import { clone } from '../data/json.ts';
import type { Action } from '../handover/actions.ts';
import { Work } from '../handover/actions.ts';
import type { Move } from '../handover/children.ts';
import { childMoves } from '../handover/children.ts';
import { syncCopies } from '../handover/copies.ts';
import type { Snapshot } from '../handover/snapshot.ts';
import type { App } from '../handover/view.ts';
import { viewOf } from '../handover/view.ts';
import type { Write } from '../handover/writes.ts';
import { explain, send } from '../handover/writes.ts';
import { convertByWebhook } from '../kube/conversion.ts';
import { ApiError, isNotFound, isTransient } from '../kube/errors.ts';
import { inParallel } from '../kube/parallel.ts';
import type { Clients } from '../migration/target-cluster.ts';
import { explainRefusal } from '../parity/rejection.ts';
import { prune } from '../transform/schema.ts';
import { admitStatus } from './status-check.ts';
import type { Survey } from './survey.ts';

function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && (!isTransient(error) || error.message.includes('request is too large'));
}

function subjectOf(action: Action): KubeObject | undefined {
  if (action.type === 'convert') return action.call.object;
  if (action.type === 'repoint') return action.child;
  return 'object' in action ? action.object : undefined;
}

/** Runs the controller's own copy decisions for one app, with every write a dry run whose reply is kept in memory. */
export class DryRun {
  readonly #clients: Clients;
  readonly #survey: Survey;
  readonly #snapshot: Snapshot;

  constructor(clients: Clients, survey: Survey, snapshot: Snapshot) {
    this.#clients = clients;
    this.#survey = survey;
    this.#snapshot = snapshot;
  }

  async run(): Promise<{ app: App; findings: Finding[] }> {
    for (;;) {
      const app = viewOf(this.#snapshot);
      const work = new Work(app.attempts);
      const calls = app.live
        .flatMap(({ forward }) => forward.pending)
        .filter(({ id }) => !app.attempts.has(id));
      for (const call of calls) work.attempt({ type: 'convert', id: call.id, call });
      if (!work.busy) syncCopies(app, work, false);
      if (!work.busy) {
        const { moves, findings } = childMoves(app, app.live);
        work.findings.push(...findings);
        for (const move of new Map(moves.map((each) => [groupKind(each.child), each])).values())
          work.attempt(move);
      }
      if (!work.busy) return { app, findings: work.findings };
      await inParallel(
        work.actions,
        async (action) => void app.attempts.set(action.id, await this.#perform(action)),
      );
    }
  }

  async #perform(action: Action): Promise<Finding[]> {
    try {
      if (action.type === 'create') return await this.#create(action);
      if (action.type === 'updateStatus') return this.#writeStatus(action);
      if (action.type === 'repoint') return await this.#repoint(action);
      if (action.type === 'convert')
        this.#snapshot.conversions.set(action.id, await convertByWebhook(action.call));
      // What is left is a second try at a mark that admission took off. The decision reports that as it stands.
      return [];
    } catch (error) {
      const subject = subjectOf(action);
      const object = subject ? objectKey(subject) : this.#snapshot.app;
      return [{ object, reason: 'Unknown', message: messageOf(error) }];
    }
  }

  /** Where the Migration runs already, its fence refuses marks from others, and its copy may hold the name. */
  #trialOf(object: KubeObject): KubeObject {
    if (!this.#survey.running) return object;
    const { name } = object.metadata;
    const spare = `${name.slice(0, -6)}x${randomBytes(3).toString('hex').slice(1)}`;
    const bare = withoutMarks(object);
    return {
      ...bare,
      metadata: { ...bare.metadata, name: this.#survey.ownCopies.has(objectKey(object)) ? spare : name },
    };
  }

  async #create(write: Write): Promise<Finding[]> {
    const key = objectKey(write.object);
    const trial = { ...write, object: this.#trialOf(write.object), dryRun: true };
    try {
      const reply = (await send(this.#clients.Target, trial, false)) ?? trial.object;
      const stored = { ...reply, metadata: { ...reply.metadata, name: write.object.metadata.name } };
      const mark = this.#survey.running ? readMark(write.object) : undefined;
      this.#snapshot.targets.set(key, mark ? withMark(stored, mark, write.kind.operator) : stored);
      return [];
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return (await explain(this.#clients.Target, trial, error)).map((finding) => ({
        ...finding,
        object: key,
      }));
    }
  }

  #writeStatus({ kind, object, route }: Write): Finding[] {
    const stored = clone(object);
    prune(stored, kind.resource.schema);
    const schema = (kind.resource.schema as Schema | undefined)?.properties?.['status'];
    const causes = admitStatus(stored.status, schema, ['status']);
    if (causes.length > 0) return explainRefusal({ code: 422, message: '', causes }, object, route);
    this.#snapshot.targets.set(objectKey(object), { ...object, status: stored.status });
    return [];
  }

  async #repoint({ child, owners }: Move): Promise<Finding[]> {
    const resource = this.#survey.childKinds.get(groupKind(child));
    try {
      const patch = { metadata: { ownerReferences: owners } };
      if (resource) await this.#clients.Source.patch(resource, child.metadata, patch, { dryRun: true });
      return [];
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return isNotFound(error) ? [] : explainRefusal(error, child);
    }
  }
}
