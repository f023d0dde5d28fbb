export const GROUP = 'db.example.com';

/** Release 2 renames `size` to `storage`. */
export function databaseCrd(release) {
  const [text, integer] = [{ type: 'string' }, { type: 'integer' }];
  const object = (properties) => ({ type: 'object', properties });
  const openAPIV3Schema = object({
    spec: object({ [release === 1 ? 'size' : 'storage']: text, engine: text, tls: { type: 'boolean' } }),
    status: object({ release: integer, observedGeneration: integer }),
  });
  const version = { name: `v${release}`, served: true, storage: true, subresources: { status: {} } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `databases.${GROUP}` },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: { kind: 'Database', plural: 'databases' },
      versions: [{ ...version, schema: { openAPIV3Schema } }],
    },
  };
}
