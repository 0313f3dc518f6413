import { cronFault, isTimeZone, nextOccurrence } from './index.js';

function occurrences(cron: string, timeZone: string, after: string, count: number, seed = 'a/b') {
  let time = Date.parse(after);
  return Array.from({ length: count }, () => {
    time = nextOccurrence({ cron, timeZone, seed }, time);
    return new Date(time).toISOString().slice(0, 16);
  });
}

describe('nextOccurrence', () => {
  it('keeps to the local time when the offset changes', () => {
    expect(occurrences('0 9 * * *', 'Europe/Berlin', '2030-03-30T00:00Z', 2)).toEqual([
      '2030-03-30T08:00',
      '2030-03-31T07:00',
    ]);
  });

  it('moves a time that the change to summer time skips to the hour after', () => {
    expect(occurrences('30 2 * * *', 'Europe/Berlin', '2030-03-30T12:00Z', 2)).toEqual([
      '2030-03-31T01:30',
      '2030-04-01T00:30',
    ]);
  });

  it('fires a time that comes twice once, also when asked a moment after the first', () => {
    expect(occurrences('30 2 * * *', 'Europe/Berlin', '2030-10-26T12:00Z', 1)).toEqual(['2030-10-27T00:30']);
    for (const now of ['00:30:00.020', '00:59:00', '01:10:00'])
      expect(occurrences('30 2 * * *', 'Europe/Berlin', `2030-10-27T${now}Z`, 1)).toEqual([
        '2030-10-28T01:30',
      ]);
  });

  it('fires an hourly line in both of the hours that have one name', () => {
    expect(occurrences('@hourly', 'Europe/Berlin', '2030-10-26T23:30Z', 3)).toEqual([
      '2030-10-27T00:00',
      '2030-10-27T01:00',
      '2030-10-27T02:00',
    ]);
  });

  it('reads a line as people type it', () => {
    for (const cron of [' 0  9\t* * MON-Fri\r\n', '00 09 * * 1-5', '0 0 9 ? * mon,tue,wed,thu,fri'])
      expect(occurrences(cron, '', '2030-01-04T10:00Z', 1)).toEqual(['2030-01-07T09:00']);
  });

  it('lets a range of days end on Sunday', () => {
    expect(occurrences('0 9 * * Sat-Sun', '', '2030-01-04T10:00Z', 3)).toEqual([
      '2030-01-05T09:00',
      '2030-01-06T09:00',
      '2030-01-12T09:00',
    ]);
  });

  it('finds a leap day', () => {
    expect(occurrences('0 0 29 2 *', '', '2096-03-01T00:00Z', 1)).toEqual(['2104-02-29T00:00']);
  });

  it('gives an H one value for each timer', () => {
    const minuteOf = (seed: string) =>
      occurrences('H * * * *', '', '2030-01-01T00:00Z', 3, seed).map((time) => time.slice(-2));
    expect(new Set(minuteOf('a/b')).size).toBe(1);
    expect(new Set(['a', 'b', 'c', 'd', 'e'].map((seed) => minuteOf(seed)[0])).size).toBeGreaterThan(1);
  });
});

it.each([
  ['* * *', 'has 3 fields'],
  [' ', 'has 0 fields'],
  ['0 9 * * * /bin/report --all', 'has 7 fields'],
  ['61 * * * *', '61'],
  ['*/0 * * * *', 'is not a cron line'],
  ['0 9 * * someday', 'is not a cron line'],
  ['0 0 30 2 *', 'never comes'],
  ['0 0 31 2,4 *', 'never comes'],
  ['0 0 * 2 1#5', 'fifth weekday'],
  ['@reboot', 'is none of @yearly'],
  ['TZ=UTC 0 9 * * *', 'time zone'],
])('says what is wrong with %j', (cron, fault) => {
  expect(cronFault({ cron, seed: '' })).toContain(fault);
});

it('knows time zones by their names', () => {
  expect(['UTC', 'Asia/Kolkata', 'Mars/Olympus', '+02:00'].map(isTimeZone)).toEqual([
    true,
    true,
    false,
    false,
  ]);
});
