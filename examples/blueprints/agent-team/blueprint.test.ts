import { TestStack } from 'torpor/blueprints/testing';
import { agentTeam } from './blueprint.js';

const goal = 'Ship it';

it('makes the workers first, and has the planner call on each', async () => {
  const team = new TestStack(agentTeam, { name: 'team' });
  expect(await team.apply({ goal })).toEqual([
    'create configmap team-brief',
    'create actor team-worker-0',
    'create actor team-worker-1',
    'create actor team-planner-0',
  ]);
  await team.settle();
  expect(team.takeCommands()).toMatchObject([
    {
      member: 'team-planner-0',
      args: ['node', 'roll-call.js', 'worker-0.stack.internal', 'worker-1.stack.internal'],
    },
  ]);
  expect(team.status).toMatchObject({ phase: 'READY', outputs: { workers: '2/2' } });

  expect(await team.apply({ goal, workers: 1 })).toEqual(['delete actor team-worker-1']);
  await team.settle();
  expect(team.status.results).toEqual([expect.stringMatching(/^warning check-size/)]);
});

it("keeps to the operator's limit", async () => {
  const team = new TestStack(agentTeam, { config: { maxWorkers: 3 } });
  await expect(team.apply({ goal, workers: 4 })).rejects.toThrow('at most 3 workers');
});

it('waits for its credentials, and leaves them when it goes', async () => {
  const team = new TestStack(agentTeam, { name: 'team' });
  await team.apply({ goal, credentials: 'model' });
  expect(await team.settle()).toEqual(['create configmap team-brief']);
  expect(team.status).toMatchObject({ phase: 'WAITING', notes: { 'role/worker': 'waits for secret/model' } });

  team.setSecret('model', { key: 'k' });
  await team.settle();
  expect(team.status.phase).toBe('READY');
  expect((await team.delete())[0]).toBe('delete actor team-planner-0');
  expect(team.resources).toEqual(['secret model']);
});
