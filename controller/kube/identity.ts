import type { V1SelfSubjectAccessReview } from '@kubernetes/client-node';
import type { Resource } from '../api/object.ts';
import { groupOf } from '../api/object.ts';
import type { KubeClient } from './client.ts';
import { apiPath } from './paths.ts';

export type Action = {
  verb: string;
  resource: Resource;
  subresource?: string;
  namespace?: string;
  name?: string;
};

export type UserInfo = { username: string; groups?: string[] };

export async function userInfoOf(client: KubeClient): Promise<UserInfo> {
  const apiVersion = 'authentication.k8s.io/v1';
  const review = (await client.request({
    method: 'POST',
    path: `${apiPath(apiVersion)}/selfsubjectreviews`,
    body: { apiVersion, kind: 'SelfSubjectReview' },
  })) as { status: { userInfo: UserInfo } };
  const { username, groups } = review.status.userInfo;
  return { username, groups };
}

/** The username that admission policies see for this client. */
export async function whoAmI(client: KubeClient): Promise<string> {
  return (await userInfoOf(client)).username;
}

/** The groups that follow from a username. Those that an authenticator adds cannot be known. */
export function userNamed(username: string): UserInfo {
  const namespace = /^system:serviceaccount:([^:]+):/.exec(username)?.[1];
  const ofAccount = namespace ? ['system:serviceaccounts', `system:serviceaccounts:${namespace}`] : [];
  return { username, groups: [...ofAccount, 'system:authenticated'] };
}

async function reviewAccess(
  client: KubeClient,
  kind: string,
  action: Action,
  user?: UserInfo,
): Promise<boolean> {
  const { verb, resource, subresource, namespace, name } = action;
  const apiVersion = 'authorization.k8s.io/v1';
  const group = groupOf(resource.apiVersion);
  const resourceAttributes = { verb, group, resource: resource.plural, subresource, namespace, name };
  const review = (await client.request({
    method: 'POST',
    path: `${apiPath(apiVersion)}/${kind.toLowerCase()}s`,
    body: { apiVersion, kind, spec: { resourceAttributes, user: user?.username, groups: user?.groups } },
  })) as Pick<V1SelfSubjectAccessReview, 'status'>;
  return review.status?.allowed === true;
}

/** Without a namespace, this asks about all of them. */
export function canI(client: KubeClient, action: Action): Promise<boolean> {
  return reviewAccess(client, 'SelfSubjectAccessReview', action);
}

/** As `canI`, for another user. */
export function isAllowed(client: KubeClient, user: UserInfo, action: Action): Promise<boolean> {
  return reviewAccess(client, 'SubjectAccessReview', action, user);
}
