import { toYaml, toYamlStream } from '../../controller/data/yaml.ts';
import { migrationWith } from './invalid-migrations.ts';

const move = (from, to) => ({ move: { from, to } });
const set = (path, expression) => ({ set: { path, expression } });
const [OLD, NEW] = ['bar.test/v1', 'bar.test.shadow.dev/v2'];

/** Widgets change shape, a Store becomes a Vault with another name, and a Stack splits. */
export const MIGRATION = migrationWith({
  rename: { keys: { 'bar.test': 'new.test' } },
  resources: [
    {
      from: { apiVersion: OLD, kind: 'Widget' },
      to: [
        {
          apiVersion: NEW,
          transform: [
            move('spec.size', 'spec.replicas'),
            move('spec.cpu', 'spec.limits.cpu'),
            move('spec.ports[*].num', 'spec.ports[*].number'),
            set('spec.timeout', "self.spec.?seconds.optMap(s, string(s) + 's')"),
            { drop: 'spec.seconds' },
            { drop: 'spec.legacy' },
          ],
        },
      ],
    },
    {
      from: { apiVersion: OLD, kind: 'Store' },
      to: [{ apiVersion: NEW, kind: 'Vault', name: "self.metadata.name + '-v'" }],
    },
    {
      from: { apiVersion: OLD, kind: 'Stack' },
      to: [
        { apiVersion: NEW, transform: [{ drop: 'spec.db' }] },
        { apiVersion: NEW, kind: 'Database', transform: [move('spec.db', 'spec')] },
      ],
    },
  ],
});

export const old = (kind, name, spec?, metadata = {}) => ({
  apiVersion: OLD,
  kind,
  metadata: { name, ...metadata },
  spec,
});
const settings = (data) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data });
const autoscaler = (spec) => ({
  apiVersion: 'autoscaling/v2',
  kind: 'HorizontalPodAutoscaler',
  metadata: { name: 'w' },
  spec,
});
const widget = (spec, metadata?) => old('Widget', 'w', spec, metadata);
const op = (name, path, value?) => ({ op: name, path, value });
const builtin = (kind, fields) => ({ apiVersion: 'builtin', kind, metadata: { name: 'it' }, ...fields });
const inline = (target, patch) => ({ patches: [{ target, patch: toYaml(patch) }] });
const WIDGET = { group: 'bar.test', version: 'v1', kind: 'Widget' };

const PORTS = {
  type: 'array',
  items: { type: 'object' },
  'x-kubernetes-patch-merge-key': 'name',
  'x-kubernetes-patch-strategy': 'merge',
};
const WIDGET_SCHEMA = {
  type: 'object',
  properties: { spec: { type: 'object', properties: { ports: PORTS } } },
  'x-kubernetes-group-version-kind': [WIDGET],
};

export const BASE = {
  'base/kustomization.yaml': 'resources: [w.yaml, others.yaml]\n',
  'base/w.yaml': toYaml(
    widget(
      { size: 1, seconds: 30, legacy: 'x', image: 'app:1', ports: [{ name: 'web', num: 80 }] },
      { labels: { 'bar.test/tier': 'front' }, annotations: { 'bar.test/note': 'a' } },
    ),
  ),
  'base/others.yaml': toYamlStream([
    old('Widget', 'other', { size: 2, cpu: '1' }),
    old('Store', 's', { url: 'u' }),
    old('Stack', 'k', { size: 1, db: { nodes: 2 } }),
    settings({ count: '5', port: '0' }),
    autoscaler({ maxReplicas: 2, scaleTargetRef: { apiVersion: OLD, kind: 'Widget', name: 'w' } }),
  ]),
};

/** The files of an overlay of the base. `files` are written as YAML unless they are text. */
export function overlay(folder, kustomization, files = {}) {
  const all = { 'kustomization.yaml': { resources: ['../base'], ...kustomization }, ...files };
  return Object.fromEntries(
    Object.entries(all).map(([name, content]) => [
      `${folder}/${name}`,
      typeof content === 'string' ? content : toYaml(content),
    ]),
  );
}

const toCount = { select: { kind: 'ConfigMap' }, fieldPaths: ['data.count'] };
const fromCount = { kind: 'ConfigMap', name: 'settings', fieldPath: 'data.count' };

/** Each way in which a kustomization can patch or name a resource: its fields, and its other files. */
export const OVERLAYS = {
  'an inline merge patch': [inline(undefined, widget({ size: 7 }))],
  'a JSON patch on a moved field': [inline({ kind: 'Widget', name: 'w' }, [op('add', '/spec/size', 9)])],
  'a target by version': [inline({ version: 'v1', kind: 'Widget' }, [op('add', '/spec/tier', 'gold')])],
  'a target by regular expressions': [
    inline({ group: 'bar\\..*t', kind: 'Wid.*', name: 'w|other' }, [op('replace', '/spec/size', 3)]),
  ],
  'a target by a renamed label': [
    inline({ labelSelector: 'bar.test/tier in (front, back)' }, [op('add', '/spec/size', 4)]),
  ],
  'a target by a renamed annotation': [
    inline({ annotationSelector: 'bar.test/note=a' }, widget({ size: 4 })),
  ],
  'a target that also takes other kinds': [
    inline({ version: 'v1' }, { kind: 'Any', metadata: { name: 'x', labels: { a: 'b' } } }),
  ],
  'a target of every kind in the group': [inline({ group: 'bar.test' }, [op('add', '/spec/size', 6)])],
  'a merge patch in a file': [
    { patches: [{ path: 'p.yaml' }] },
    { 'p.yaml': widget({ cpu: '2', ports: [{ num: 443 }] }) },
  ],
  'a file of several merge patches': [
    { patches: [{ path: 'p.yaml' }] },
    { 'p.yaml': toYamlStream([widget({ size: 3 }), old('Store', 's', { url: 'v' }), settings({ a: 'b' })]) },
  ],
  'a merge patch that removes fields': [inline(undefined, old('Widget', 'other', { cpu: null }))],
  'a merge patch that replaces a map': [inline(undefined, widget({ $patch: 'replace', size: 8 }))],
  'a merge patch that deletes a split object': [
    inline(undefined, { ...old('Stack', 'k'), $patch: 'delete' }),
  ],
  'a merge patch that renames': [
    {
      patches: [
        {
          target: { kind: 'Widget', name: 'other' },
          patch: toYaml(old('Widget', 'z', { size: 3 })),
          options: { allowNameChange: true },
        },
      ],
    },
  ],
  'a merge patch on a computed field': [inline(undefined, widget({ seconds: 60 }))],
  'a JSON patch on a computed field': [
    inline({ name: 'w', kind: 'Widget' }, [op('replace', '/spec/seconds', 5), op('add', '/spec/size', 2)]),
  ],
  'a JSON patch on a dropped field': [inline({ name: 'w', kind: 'Widget' }, [op('remove', '/spec/legacy')])],
  'a JSON patch whose new parent only some have': [inline({ kind: 'Widget' }, [op('add', '/spec/cpu', '4')])],
  'a JSON patch on lists and keys': [
    inline({ name: 'w', kind: 'Widget' }, [
      op('test', '/spec/size', 1),
      op('add', '/spec/ports/-', { name: 'tls', num: 443 }),
      op('replace', '/spec/ports/0/num', 8080),
      op('replace', '/metadata/annotations/bar.test~1note', 'b'),
      { op: 'copy', from: '/spec/size', path: '/spec/minimum' },
    ]),
  ],
  'a JSON patch of the whole spec': [
    inline({ kind: 'Widget' }, [op('replace', '/spec', { size: 3, cpu: '1', seconds: 1 })]),
  ],
  'a patch on both halves of a split': [
    { patches: [{ path: 'p.yaml' }] },
    { 'p.yaml': old('Stack', 'k', { size: 2, db: { nodes: 5 } }) },
  ],
  'a JSON patch on both halves of a split': [
    { patches: [{ path: 'p.yaml', target: { kind: 'Stack' } }] },
    { 'p.yaml': [op('replace', '/spec/db/nodes', 3), op('replace', '/spec/size', 3)] },
  ],
  'a patch on an object that is renamed': [
    inline({ kind: 'Store', name: 's' }, [op('replace', '/spec/url', 'w')]),
  ],
  'a patch that writes a reference': [
    inline(undefined, autoscaler({ scaleTargetRef: { apiVersion: OLD, kind: 'Store', name: 's' } })),
  ],
  'a patch that writes part of a reference': [
    inline({ kind: 'HorizontalPodAutoscaler' }, [
      op('replace', '/spec/scaleTargetRef/name', 'other'),
      op('replace', '/spec/scaleTargetRef/apiVersion', OLD),
    ]),
  ],
  patchesStrategicMerge: [
    { patchesStrategicMerge: ['p.patch', toYaml(old('Widget', 'other', { size: 5 }))] },
    { 'p.patch': widget({ size: 6 }) },
  ],
  patchesJson6902: [
    { patchesJson6902: [{ target: { ...WIDGET, name: 'w' }, path: 'p.json' }] },
    { 'p.json': '[\n  {"op": "replace", "path": "/spec/size", "value": 6}\n]\n' },
  ],
  'replacements, inline and in a file': [
    {
      replacements: [
        {
          source: fromCount,
          targets: [
            {
              select: WIDGET,
              reject: [{ ...WIDGET, name: 'other' }],
              fieldPaths: ['spec.size', 'spec.ports.[name=web].num'],
            },
          ],
        },
        { path: 'r.yaml' },
      ],
    },
    { 'r.yaml': [{ source: { ...WIDGET, name: 'other', fieldPath: 'spec.cpu' }, targets: [toCount] }] },
  ],
  'a replacement from one half of a split': [
    { replacements: [{ source: { kind: 'Stack', fieldPath: 'spec.db.nodes' }, targets: [toCount] }] },
  ],
  vars: [
    {
      vars: [
        {
          name: 'CPU',
          objref: { apiVersion: OLD, kind: 'Widget', name: 'other' },
          fieldref: { fieldpath: 'spec.cpu' },
        },
      ],
      ...inline(undefined, widget({ cpu: '$(CPU)' })),
      configurations: ['c.yaml'],
    },
    { 'c.yaml': { varReference: [{ kind: 'Widget', path: 'spec/cpu' }] } },
  ],
  'replicas and images, by configurations': [
    {
      replicas: [{ name: 'w', count: 11 }],
      images: [{ name: 'app', newTag: '2' }],
      configurations: ['c.yaml'],
    },
    {
      'c.yaml': { replicas: [{ ...WIDGET, path: 'spec/size' }], images: [{ ...WIDGET, path: 'spec/image' }] },
    },
  ],
  'a name reference under a prefix': [
    { namePrefix: 'prod-', namespace: 'prod', configurations: ['c.yaml'] },
    {
      'c.yaml': {
        nameReference: [
          { ...WIDGET, fieldSpecs: [{ kind: 'HorizontalPodAutoscaler', path: 'spec/scaleTargetRef/name' }] },
        ],
      },
    },
  ],
  'labels and annotations': [
    {
      commonLabels: { 'bar.test/env': 'prod' },
      commonAnnotations: { 'bar.test/owner': 'a' },
      labels: [{ pairs: { team: 'a' }, fields: [{ ...WIDGET, path: 'spec/podLabels', create: true }] }],
    },
  ],
  'a component': [
    { components: ['big'] },
    {
      'big/kustomization.yaml': {
        apiVersion: 'kustomize.config.k8s.io/v1alpha1',
        kind: 'Component',
        ...inline(undefined, widget({ size: 50, seconds: 2 })),
      },
    },
  ],
  'an overlay of an overlay, by the prefixed name': [
    {
      resources: ['inner'],
      ...inline({ kind: 'Widget', name: 'a-other' }, [op('replace', '/spec/seconds', 7)]),
    },
    {
      'inner/Kustomization': {
        bases: ['../../base'],
        namePrefix: 'a-',
        ...inline(undefined, old('Widget', 'other', { seconds: 1 })),
      },
    },
  ],
  'transformers, in files, inline and in a folder': [
    {
      transformers: [
        't.yaml',
        toYaml(
          builtin('PatchTransformer', {
            target: { ...WIDGET, name: 'w' },
            patch: toYaml([op('add', '/spec/cpu', '3')]),
          }),
        ),
        'more',
      ],
    },
    {
      't.yaml': toYamlStream([
        builtin('PatchJson6902Transformer', {
          target: { ...WIDGET, name: 'w' },
          jsonOp: '[{"op": "add", "path": "/spec/size", "value": 2}]',
        }),
        builtin('PatchStrategicMergeTransformer', { paths: ['p.yaml'] }),
        builtin('ReplacementTransformer', {
          replacements: [{ source: { ...WIDGET, name: 'w', fieldPath: 'spec.size' }, targets: [toCount] }],
        }),
      ]),
      'p.yaml': old('Widget', 'other', { size: 12 }),
      'more/kustomization.yaml': { resources: ['t.yaml'] },
      'more/t.yaml': toYamlStream([
        builtin('ReplicaCountTransformer', {
          replica: { name: 'w', count: 13 },
          fieldSpecs: [{ kind: 'Widget', path: 'spec/size' }],
        }),
        builtin('LabelTransformer', {
          labels: { 'bar.test/x': 'z' },
          fieldSpecs: [{ ...WIDGET, path: 'metadata/labels', create: true }],
        }),
        builtin('ValueAddTransformer', {
          value: '9',
          targets: [{ selector: { ...WIDGET, name: 'other' }, fieldPath: 'spec/cpu' }],
        }),
      ]),
    },
  ],
  'a list that merges by an openapi schema': [
    {
      openapi: { path: 'schema.json' },
      ...inline(undefined, widget({ ports: [{ name: 'tls', num: 443 }] })),
    },
    { 'schema.json': JSON.stringify({ definitions: { 'v1.Widget': WIDGET_SCHEMA } }, null, 2) },
  ],
  "a generator's data": [
    { configMapGenerator: [{ name: 'sample', files: ['x=sample.yaml'] }] },
    { 'sample.yaml': widget({ size: 1 }) },
  ],
};
