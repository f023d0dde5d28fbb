import type { AppMigration, Phase } from '../api/app-migration.ts';
import { APP_MIGRATIONS, appMigrationName } from '../api/app-migration.ts';
import type { KubeObject, Resource } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import { UserError } from '../data/errors.ts';
import type { JsonObject } from '../data/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { CONFIG_MAPS } from '../kube/resources.ts';
import { waitOrFail } from '../kube/wait.ts';
import type { ControlPlane } from '../sandbox/control-plane.ts';
import { LocalCli } from '../sandbox/local-cli.ts';
import { DEPLOYMENTS } from './operator.ts';
import { APPS, MIGRATION, WIDGET_NAME } from './script.ts';
import type { Widget } from './widgets.ts';

export const PODS: Resource = { apiVersion: 'v1', kind: 'Pod', plural: 'pods', namespaced: true };
/** Not shadowshift's own field manager, which the fence lets through. */
export const AS_PERSON = { fieldManager: 'demo' };

export type Narrator = {
  chapter(title: string): void;
  tell(text: string): void;
  /** A command that was run, with its output; or a manifest, with no command. */
  show(output: string, command?: string): void;
  /** A statement that was just found true in the cluster. */
  confirm(claim: string): void;
};

export type Operator = { cleanedUp: string[]; stop(): Promise<void> };

/** What the demo's chapters act on, and what they hand on to each other. */
export class Stage {
  readonly plane: ControlPlane;
  readonly client: KubeClient;
  readonly narrator: Narrator;
  /** Every operator that was started, oldest first. */
  readonly operators: Operator[] = [];
  /** `fingerprint()` before the migration began. */
  firstFingerprint: string[] = [];
  readonly cli: LocalCli;

  constructor(plane: ControlPlane, client: KubeClient, narrator: Narrator, cliPath: string) {
    this.plane = plane;
    this.client = client;
    this.narrator = narrator;
    this.cli = new LocalCli(plane, cliPath);
  }

  get hasPods(): boolean {
    return this.plane.binaries.controllerManager !== undefined;
  }

  /** Prints a claim once the cluster bears it out, and fails the demo if it never does. */
  async check(claim: string, holds: () => boolean | Promise<boolean>): Promise<void> {
    await waitOrFail(`this to be true: ${claim}`, holds, { timeoutMs: 120_000 });
    this.narrator.confirm(claim);
  }

  /** Runs the real command line in the control plane's folder. Returns what it printed. */
  async run(command: string, { quiet = false } = {}): Promise<string> {
    const result = await this.cli.run(command.split(' '));
    if (result.code !== 0) {
      throw new UserError(`shadowshift ${command} failed:\n${result.stdout}${result.stderr}`);
    }
    this.narrator.show(quiet ? '' : result.stdout, `shadowshift ${command}`);
    return result.stdout;
  }

  record(app: string, migration = MIGRATION): Promise<AppMigration | undefined> {
    return this.client.get<AppMigration>(APP_MIGRATIONS, {
      namespace: app,
      name: appMigrationName(migration, app),
    });
  }

  async inPhase(phase: Phase, apps = Object.keys(APPS), migration = MIGRATION): Promise<boolean> {
    const records = await Promise.all(apps.map((app) => this.record(app, migration)));
    return records.every((record) => record?.status?.phase === phase);
  }

  widget<Spec extends JsonObject>(resource: Resource, app: string): Promise<Widget<Spec> | undefined> {
    return this.client.get<Widget<Spec>>(resource, { namespace: app, name: WIDGET_NAME });
  }

  /** Whether each app's Widget of that API owns the app's children, and its operator reports it ready. */
  async runOn(resource: Resource, apps = Object.keys(APPS)): Promise<boolean> {
    for (const app of apps) {
      const widget = await this.widget(resource, app);
      if (!widget?.status?.ready || widget.status.servedBy !== resource.apiVersion) return false;
      for (const kind of [DEPLOYMENTS, CONFIG_MAPS]) {
        const owners = (await this.client.get(kind, widget.metadata))?.metadata.ownerReferences ?? [];
        if (owners.map(({ uid }) => uid).join() !== widget.metadata.uid) return false;
      }
    }
    return true;
  }

  async list(resource: Resource): Promise<KubeObject[]> {
    return (await this.client.list(resource)).items;
  }

  /** Changes if a Deployment or a Pod is replaced, edited, added or removed. */
  async fingerprint(): Promise<string[]> {
    const objects = [...(await this.list(DEPLOYMENTS)), ...(await this.list(PODS))];
    return objects
      .map((object) => `${objectKey(object)} ${object.metadata.uid} ${object.metadata.generation}`)
      .sort();
  }
}

export type Chapter = { title: string; play(stage: Stage): Promise<void> };
