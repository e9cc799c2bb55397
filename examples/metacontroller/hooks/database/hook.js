// Gives each Database a password, a volume and a PostgreSQL server. When the
// Database is deleted, the server is stopped before its volume and password go.
'use strict';
const crypto = require('node:crypto');
const http = require('node:http');

function storage(parent, children) {
  const metadata = { name: parent.metadata.name };
  // A hook keeps no state: the password is read back from the Secret.
  const password = children['Secret.v1'][metadata.name]?.data?.password
    ?? Buffer.from(crypto.randomBytes(18).toString('base64url')).toString('base64');
  return [
    { apiVersion: 'v1', kind: 'Secret', metadata, data: { password } },
    {
      apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata,
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: parent.spec.size } } },
    },
  ];
}

function server(parent, replicas) {
  const { name } = parent.metadata;
  const labels = { database: name };
  const container = {
    name: 'postgres', image: `postgres:${parent.spec.version}`,
    env: [
      { name: 'POSTGRES_PASSWORD', valueFrom: { secretKeyRef: { name, key: 'password' } } },
      { name: 'PGDATA', value: '/data/postgres' },
    ],
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  };
  const pod = { containers: [container], volumes: [{ name: 'data', persistentVolumeClaim: { claimName: name } }] };
  return [
    { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { clusterIP: 'None', selector: labels, ports: [{ port: 5432 }] } },
    {
      apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name },
      spec: { replicas, serviceName: name, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
    },
  ];
}

function sync({ parent, children }) {
  const ready = children['StatefulSet.apps/v1'][parent.metadata.name]?.status?.readyReplicas > 0;
  return { status: { phase: ready ? 'Ready' : 'Starting' }, children: [...storage(parent, children), ...server(parent, 1)] };
}

function finalize({ parent, children }) {
  if (children['StatefulSet.apps/v1'][parent.metadata.name]?.status?.replicas > 0) {
    return { status: { phase: 'Stopping' }, children: [...storage(parent, children), ...server(parent, 0)] };
  }
  return { status: { phase: 'Stopped' }, children: [], finalized: !(parent.metadata.name in children['Secret.v1']) };
}

const listener = http.createServer(async (request, response) => {
  try {
    const chunks = [];
    for await (const chunk of request) chunks.push(chunk);
    const call = JSON.parse(Buffer.concat(chunks));
    response.end(JSON.stringify(call.finalizing ? finalize(call) : sync(call)));
  } catch (error) {
    console.error(String(error)); // The host quotes no answer of a hook that handles Secrets.
    response.writeHead(500).end();
  }
});
listener.listen(Number(process.env.PORT ?? 8080), process.env.HOST || '127.0.0.1', () => {
  const { address, port } = listener.address();
  console.log(`Listening on http://${address}:${port}`);
});
