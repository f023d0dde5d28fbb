// An operator with the habits that make a migration dangerous. It has its API group compiled in, installs its
// CRD at start, serves an admission webhook, and deletes a Database's volume by name on a delete event.
// Usage: node database-operator.mjs 1|2 [--webhook-port PORT --cert-dir FOLDER]
import { readFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { KubeConfig } from '@kubernetes/client-node';
import { databaseCrd, GROUP } from './database-crd.mjs';

const options = { 'webhook-port': { type: 'string' }, 'cert-dir': { type: 'string' } };
const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });
const release = Number(positionals[0]);
const apiVersion = `${GROUP}/v${release}`;

const config = new KubeConfig();
if (process.env.KUBECONFIG) config.loadFromFile(process.env.KUBECONFIG);
else config.loadFromCluster();

async function open(method, path, body, type = 'application/apply-patch+yaml') {
  const url = new URL(config.getCurrentCluster().server + path);
  const request = { method, headers: {} };
  await config.applyToHTTPSOptions(request);
  if (body) request.headers['content-type'] = type;
  return new Promise((resolve, reject) =>
    (url.protocol === 'https:' ? https : http)
      .request(url, request, resolve)
      .on('error', reject)
      .end(body && JSON.stringify(body)),
  );
}

async function call(...request) {
  const reply = await open(...request);
  const body = await json(reply);
  if (reply.statusCode >= 300) throw new Error(`${request[0]} ${request[1]}: ${body.message}`);
  return body;
}

const apply = (path, object) => call('PATCH', `${path}?fieldManager=database-operator&force=true`, object);
const volumePath = ({ namespace, name }) =>
  `/api/v1/namespaces/${namespace}/persistentvolumeclaims/data-${name}`;

async function reconcile({ metadata, spec, status }) {
  const { name, namespace, uid, generation } = metadata;
  const storage = release === 1 ? spec.size : spec.storage;
  await apply(volumePath(metadata), {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: `data-${name}` },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } },
  });
  const labels = { database: name };
  const env = release === 2 && spec.tls ? [{ name: 'TLS_MIN_VERSION', value: '1.3' }] : undefined;
  await apply(`/apis/apps/v1/namespaces/${namespace}/statefulsets/${name}`, {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: {
      name,
      labels: { release: String(release) },
      ownerReferences: [{ apiVersion, kind: 'Database', name, uid, controller: true }],
    },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'db', image: 'db:16', env }] } },
    },
  });
  if (status?.release === release && status.observedGeneration === generation) return;
  await call(
    'PATCH',
    `/apis/${apiVersion}/namespaces/${namespace}/databases/${name}/status`,
    { status: { release, observedGeneration: generation } },
    'application/merge-patch+json',
  );
}

const known = new Map();

const gone = new Set();

/** As from a work queue, it is tried again until it succeeds or the Database is back. */
async function cleanUp(path) {
  try {
    await call('DELETE', path);
    gone.delete(path);
  } catch (error) {
    console.log(`failed: ${error.message}`);
  }
}
setInterval(() => gone.forEach((path) => void cleanUp(path)), 500);

async function handle(type, database) {
  const { uid, namespace, name } = database.metadata;
  const path = volumePath(database.metadata);
  console.log(`${type} ${namespace}/${name}`);
  if (type === 'DELETED') {
    known.delete(uid);
    gone.add(path);
    return cleanUp(path);
  }
  known.set(uid, database);
  gone.delete(path);
  await reconcile(database).catch((error) => console.log(`failed: ${error.message}`));
}

/** As client-go's informers do, it takes an object that a new list lacks for deleted. */
async function listAndWatch() {
  const path = `/apis/${apiVersion}/databases`;
  const { items, metadata } = await call('GET', path);
  for (const [uid, database] of known)
    if (!items.some((item) => item.metadata.uid === uid)) await handle('DELETED', database);
  for (const item of items) await handle('ADDED', item);
  const events = await open('GET', `${path}?watch=true&resourceVersion=${metadata.resourceVersion}`);
  if (events.statusCode !== 200) throw new Error((await json(events)).message);
  console.log('watching');
  for await (const line of createInterface({ input: events })) {
    const { type, object } = JSON.parse(line);
    if (type === 'ERROR') return;
    await handle(type, object);
  }
}

function judge({ kind, object }) {
  const deny = (message) => ({ allowed: false, status: { code: 403, message } });
  if (kind.group !== GROUP || object.apiVersion !== apiVersion)
    return deny(`unknown API ${object.apiVersion}`);
  if ((object.spec.size ?? object.spec.storage) === '0')
    return deny(`release ${release}: a volume needs a size`);
  if (object.spec.engine) return { allowed: true };
  const patch = btoa(JSON.stringify([{ op: 'add', path: '/spec/engine', value: `engine-${release}` }]));
  return { allowed: true, patchType: 'JSONPatch', patch };
}

if (flags['webhook-port']) {
  const [cert, key] = ['tls.crt', 'tls.key'].map((file) => readFileSync(join(flags['cert-dir'], file)));
  https
    .createServer({ cert, key }, async (incoming, reply) => {
      const { request, ...review } = await json(incoming);
      reply.setHeader('content-type', 'application/json');
      reply.end(JSON.stringify({ ...review, response: { uid: request.uid, ...judge(request) } }));
    })
    .listen(Number(flags['webhook-port']), '127.0.0.1');
}

await apply(
  `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/databases.${GROUP}`,
  databaseCrd(release),
);
for (;;) {
  await listAndWatch().catch((error) => console.log(`watch failed: ${error.message}`));
  await sleep(200);
}
