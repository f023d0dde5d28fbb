import type { KubeObject, Resource } from '../api/object.ts';
import { groupOf, qualifiedName, versionOf } from '../api/object.ts';
import type { JsonObject } from '../data/json.ts';

export const WIDGET_GROUP = 'apps.example.com';
export const WIDGET_FINALIZER = `${WIDGET_GROUP}/cleanup`;

type Common = { image: string; cache?: string };
export type OldSpec = Common & { size: number; greeting: string; backupSchedule?: string };
export type NewSpec = Common & {
  replicas: number;
  page: { greeting: string };
  backup?: { schedule: string };
};
export type WidgetStatus = {
  observedGeneration?: number;
  servedBy: string;
  ready: boolean;
  problem?: string;
};
export type Widget<Spec extends JsonObject = JsonObject> = KubeObject & { spec: Spec; status?: WidgetStatus };

export function widgetsAt(apiVersion: string): Resource {
  return { apiVersion, kind: 'Widget', plural: 'widgets', namespaced: true };
}

const string = { type: 'string' };
const integer = { type: 'integer' };
const object = (properties: JsonObject, required?: string[]): JsonObject => ({
  type: 'object',
  properties,
  required,
});

function widgetCrd(apiVersion: string, spec: JsonObject): KubeObject {
  const resource = widgetsAt(apiVersion);
  const status = object({
    observedGeneration: integer,
    servedBy: string,
    ready: { type: 'boolean' },
    problem: string,
  });
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: qualifiedName(resource) },
    spec: {
      group: groupOf(apiVersion),
      scope: 'Namespaced',
      names: { kind: resource.kind, plural: resource.plural },
      versions: [
        {
          name: versionOf(apiVersion),
          served: true,
          storage: true,
          subresources: { status: {} },
          schema: { openAPIV3Schema: object({ spec, status }, ['spec']) },
        },
      ],
    },
  };
}

export function oldWidgetCrd(apiVersion: string): KubeObject {
  const fields = { image: string, cache: string, size: integer, greeting: string, backupSchedule: string };
  return widgetCrd(apiVersion, object(fields, ['image', 'size', 'greeting']));
}

export function newWidgetCrd(apiVersion: string): KubeObject {
  const nested = { page: object({ greeting: string }, ['greeting']), backup: object({ schedule: string }) };
  const fields = { image: string, cache: string, replicas: integer, ...nested };
  return widgetCrd(apiVersion, object(fields, ['image', 'replicas', 'page']));
}
