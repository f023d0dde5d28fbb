export const FAILS = 'fails';

const NOON = "timestamp('2024-03-10T12:30:45.123456789Z')";
const WEB = "url('HTTPS://ann:pw@Example.com:443/a b/../c?k=1&k=2+3&e=#top')";

/** Expressions, and what both shadowshift and the API server make of them. */
export const CEL_TABLE: Record<string, [expression: string, result: unknown][]> = {
  conversions: [
    [
      "[int('42'), int('-7'), int('+7'), int('010'), int(1.9), int(-1.9), int(3u)]",
      [42, -7, 7, 10, 1, -1, 3],
    ],
    ...["''", "' 1'", "'0x10'", "'0b1'", "'1.0'", "'1e3'", "'9223372036854775808'", '1e19'].map(
      (text): [string, unknown] => [`int(${text})`, FAILS],
    ),
    ["uint('')", FAILS],
    ["uint('-1')", FAILS],
    ['uint(-1)', FAILS],
    ["[double('1e3'), double('.5'), double('-2.')]", [1000, 0.5, -2]],
    ["double('')", FAILS],
    ["double('0b1')", FAILS],
    ["double('1e999')", FAILS],
    ["double('-inf') < -1e308", true],
    [
      '[string(1.0), string(0.25), string(123456.5), string(1500000.5)]',
      ['1', '0.25', '123456.5', '1.5000005e+06'],
    ],
    ['[string(1e21), string(0.0001), string(0.00001)]', ['1e+21', '0.0001', '1e-05']],
    ["[string(true), string(7u), string(b'\\303\\251')]", ['true', '7', 'é']],
    ["string(b'\\377')", FAILS],
    ["bool('yes')", FAILS],
    ['-(-9223372036854775807 - 1)', FAILS],
    ['(-9223372036854775807 - 1) / -1', FAILS],
  ],
  strings: [
    ["['ÀBç'.lowerAscii(), 'àbß'.upperAscii()]", ['Àbç', 'àBß']],
    [
      "['a😀b'.substring(1, 2), 'a😀b'.substring(2), 'a😀b'.charAt(1), 'ab'.charAt(2)]",
      ['😀', 'b', '😀', ''],
    ],
    ["'a😀'.substring(3)", FAILS],
    ["'abc'.substring(2, 1)", FAILS],
    ["'ab'.charAt(3)", FAILS],
    [
      "['😀a😀a'.indexOf('a'), '😀a😀a'.indexOf('a', 2), '😀a😀a'.lastIndexOf('a'), '😀a😀a'.lastIndexOf('a', 2)]",
      [1, 3, 3, 1],
    ],
    [
      "['ab'.indexOf(''), 'ab'.lastIndexOf(''), 'ab'.indexOf('c'), 'ab'.indexOf('b', 2), size('a😀')]",
      [0, 2, -1, -1, 2],
    ],
    ["'ab'.indexOf('a', -1)", FAILS],
    [
      "['a😀'.split(''), 'a,b,c'.split(',', 2), ''.split(','), 'a,b'.split(',', 0)]",
      [['a', '😀'], ['a', 'b,c'], [''], []],
    ],
    [
      "['a😀'.replace('', '-'), 'aaa'.replace('a', '$&', 2), 'aa'.replace('a', 'b', 0)]",
      ['-a-😀-', '$&$&a', 'aa'],
    ],
    ["'\\u0085\\u00a0 a\\ufeff\\n'.trim()", 'a\ufeff'],
    ["strings.quote('a\"\\\\\\n\\a\\x01é')", '"a\\"\\\\\\n\\a\x01é"'],
    ["'%s %s %s %d %.2f %%'.format(['a', 1, true, -5, 1.256])", 'a 1 true -5 1.26 %'],
    ["'%x %X %o %b %x %d'.format([255, 255, 8, 5, 'hi', 7u])", 'ff FF 10 101 6869 7'],
    [`'%s %s'.format([duration('90s'), timestamp('2024-01-01T00:00:00Z')])`, '90s 2024-01-01T00:00:00Z'],
    ["'%d'.format(['a'])", FAILS],
  ],
  patterns: [
    ["['ab 12 c 345'.find('[0-9]+'), 'ab'.find('[0-9]+'), 'a😀b'.find('a.')]", ['12', '', 'a😀']],
    [
      "['1 22 333'.findAll('[0-9]+'), '1 22 333'.findAll('[0-9]+', 2), '1'.findAll('1', 0)]",
      [['1', '22', '333'], ['1', '22'], []],
    ],
    [
      "['baab'.findAll('a*'), '😀'.findAll('')]",
      [
        ['', 'aa', ''],
        ['', ''],
      ],
    ],
    ["'abc'.matches('b') && matches('abc', '^a.c$') && !'a\\nb'.matches('a.b')", true],
    ["'a'.find('(')", FAILS],
    ["'aa'.matches('(a)\\\\1')", FAILS],
  ],
  optionals: [
    ['[?optional.none(), 1, ?optional.of(2), ?{"a": 3}.?a, ?{"a": 3}[?"b"]]', [1, 2, 3]],
    ['size([?optional.none()]) == 0 && 1 in [?optional.of(1)] && [[1]][?0].hasValue()', true],
    ["[ // it's a comment\n ?[1][?5], ?(optional.of(2))]", [2]],
    ["{?'a': optional.none(), ?'b': optional.of('[?')}", { b: '[?' }],
    [
      "[optional.ofNonZeroValue('').hasValue(), optional.ofNonZeroValue(0).hasValue(), optional.ofNonZeroValue([]).hasValue(), optional.ofNonZeroValue({}).hasValue(), optional.ofNonZeroValue(false).hasValue(), optional.ofNonZeroValue(duration('0s')).hasValue()]",
      Array(6).fill(false),
    ],
    ["optional.ofNonZeroValue('a').orValue('b')", 'a'],
    ['optional.of(1).optMap(n, n + 1).or(optional.of(5)).value()', 2],
    ['optional.none().value()', FAILS],
  ],
  time: [
    [
      "[string(duration('1h30m')), string(duration('-1.5s')), string(duration('1ns')), string(duration('0'))]",
      ['5400s', '-1.5s', '0.000000001s', '0s'],
    ],
    ...["''", "'5'", "'s'", "'1d'", "'1h 30m'", "'2562048h'"].map((text): [string, unknown] => [
      `duration(${text})`,
      FAILS,
    ]),
    [
      "[duration('90m').getHours(), duration('90m').getMinutes(), duration('-1.5s').getSeconds(), duration('1.5s').getMilliseconds()]",
      [1, 90, -1, 1500],
    ],
    ["duration('1m') == duration('60s') && duration('1s') - duration('1.5s') < duration('0s')", true],
    [
      `[string(${NOON}), string(timestamp(86400)), string(timestamp('2024-01-01T01:00:00.50+01:00'))]`,
      ['2024-03-10T12:30:45.123456789Z', '1970-01-02T00:00:00Z', '2024-01-01T01:00:00.5+01:00'],
    ],
    [`[int(${NOON}), int(timestamp('1969-12-31T23:59:59.5Z'))]`, [1_710_073_845, -1]],
    ["timestamp('2024-01-01T01:00:00+01:00') == timestamp('2024-01-01T00:00:00Z')", true],
    ...['2024-02-30T00:00:00Z', '2024-01-01T24:00:00Z', '2024-01-01', 'January 1, 2024 10:00:00'].map(
      (text): [string, unknown] => [`timestamp('${text}')`, FAILS],
    ),
    [
      `[${NOON}.getHours(), ${NOON}.getHours('+05:45'), ${NOON}.getMinutes('-00:45'), ${NOON}.getHours('America/New_York'), ${NOON}.getDate('+12:00')]`,
      [12, 18, 45, 8, 11],
    ],
    [
      `[${NOON}.getDayOfYear(), ${NOON}.getDayOfWeek(), ${NOON}.getDayOfMonth(), ${NOON}.getMonth(), ${NOON}.getMilliseconds()]`,
      [69, 0, 9, 2, 123],
    ],
    [`${NOON}.getHours('Nowhere/Land')`, FAILS],
    [
      `[string(${NOON} + duration('1ns')), string(${NOON} - timestamp('2024-03-10T12:30:00Z'))]`,
      ['2024-03-10T12:30:45.12345679Z', '45.123456789s'],
    ],
    [`type(${NOON}) == google.protobuf.Timestamp && type(duration('1s')) == google.protobuf.Duration`, true],
  ],
  collections: [
    ['[[1, 2].sum(), [2, 1].min(), [1, 2, 1].lastIndexOf(1), [1].indexOf(5)]', [3, 1, 2, -1]],
    ["string([duration('1s'), duration('2s')].sum())", '3s'],
    ['[1][1]', FAILS],
    ["{'a': 1}.transformMap(k, v, v + 1)", { a: 2 }],
    ["['a', 'b'].transformMapEntry(i, v, {v: i})", { a: 0, b: 1 }],
    ['sets.equivalent([1, 1, 2], [2, 1]) && sets.contains([1], []) && [1, 2].isSorted()', true],
  ],
  quantities: [
    ["['1Gi', '-1.5e3', '+.5', '100n', '1.', '1E'].all(q, isQuantity(q))", true],
    ["['', '1K', '1 Gi', '1GiB', '1e', '1.2.3', '1e3m'].exists(q, isQuantity(q))", false],
    ["quantity('x')", FAILS],
    [
      "quantity('1k') == quantity('1000') && quantity('0.5') == quantity('500m') && quantity('1.5Gi') == quantity('1536Mi')",
      true,
    ],
    [
      "[quantity('2Ki').asInteger(), quantity('1e3').asInteger(), quantity('1k').add(5).sub(quantity('1')).asInteger()]",
      [2048, 1000, 1004],
    ],
    ["quantity('500m').asInteger()", FAILS],
    [
      "[quantity('500m').isInteger(), quantity('50k').isInteger(), quantity('99E').isInteger()]",
      [false, true, false],
    ],
    ["quantity('250m').asApproximateFloat()", 0.25],
    ["quantity('1G').isLessThan(quantity('1Gi')) && quantity('0.1n').isGreaterThan(quantity('0'))", true],
    ["[quantity('1').compareTo(quantity('2')), sign(quantity('-1m'))]", [-1, -1]],
  ],
  urls: [
    [
      `[${WEB}.getScheme(), ${WEB}.getHost(), ${WEB}.getHostname(), ${WEB}.getPort(), ${WEB}.getEscapedPath()]`,
      ['https', 'Example.com:443', 'Example.com', '443', '/a%20b/../c'],
    ],
    [`${WEB}.getQuery()`, { k: ['1', '2 3'], e: [''] }],
    [
      "[url('http://[::1]:80').getHostname(), url('http://[::1]:80').getHost(), url('http://a').getEscapedPath()]",
      ['::1', '[::1]:80', ''],
    ],
    [
      "[url('/a%2Fb').getEscapedPath(), url('/é').getEscapedPath(), url('/p').getHost(), url('zk:2181').getEscapedPath()]",
      ['/a%2Fb', '/%C3%A9', '', ''],
    ],
    ["['https://a', '/p', 's3://bucket/key', 'file:///etc', 'mailto:a@b'].all(u, isURL(u))", true],
    [
      "['', 'a/b', '../a', 'https://a:b', 'https://a b', 'http://a/%zz', 'http://[::1'].exists(u, isURL(u))",
      false,
    ],
    ["url('a')", FAILS],
  ],
  addresses: [
    ["['1.2.3.4', '::1', '2001:DB8::1'].all(a, isIP(a))", true],
    ["['', '1.2.3', '01.2.3.4', '1.2.3.256', '::ffff:1.2.3.4', 'fe80::1%eth0'].exists(a, isIP(a))", false],
    ["ip('a')", FAILS],
    [
      "[string(ip('2001:0DB8:0:0:1:0:0:1')), string(cidr('10.1.2.3/8').masked()), string(cidr('10.1.2.3/8').ip())]",
      ['2001:db8::1:0:0:1', '10.0.0.0/8', '10.1.2.3'],
    ],
    [
      "[ip.isCanonical('2001:db8::1'), ip.isCanonical('2001:DB8::1'), ip('::1') == ip('0::1')]",
      [true, false, true],
    ],
    ["[ip('1.2.3.4').family(), ip('::').family(), cidr('::/64').prefixLength()]", [4, 6, 64]],
    [
      "ip('0.0.0.0').isUnspecified() && ip('127.9.0.1').isLoopback() && ip('fe80::1').isLinkLocalUnicast() && ip('ff02::1').isLinkLocalMulticast() && ip('224.0.0.9').isLinkLocalMulticast()",
      true,
    ],
    [
      "['10.0.0.1', '2001:db8::1', '255.255.255.255', '169.254.0.1', '239.0.0.1', '::1'].map(a, ip(a).isGlobalUnicast())",
      [true, true, false, false, false, false],
    ],
    [
      "[cidr('10.0.0.0/8').containsIP('10.1.1.1'), cidr('10.0.0.0/8').containsIP(ip('::1')), cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16'), cidr('10.0.0.0/16').containsCIDR(cidr('10.0.0.0/8'))]",
      [true, false, true, false],
    ],
    ["['10.0.0.0', '10.0.0.0/33', '10.0.0.0/08', '::/129'].exists(c, isCIDR(c))", false],
  ],
  versions: [
    ["['1.2.3', '1.0.0-rc.1+b5'].all(v, isSemver(v))", true],
    ["['', 'v1.2.3', '1.2', '01.2.3', '1.2.3 ', '1.2.3-01'].exists(v, isSemver(v))", false],
    ["semver('1')", FAILS],
    [
      "[semver('1.2.3').major(), semver('v1.02', true).minor(), semver('v1', true).patch(), semver('1.0.0+a').compareTo(semver('1.0.0+b'))]",
      [1, 2, 0, 0],
    ],
    ["isSemver('v01.2.3-rc.1', true) && !isSemver('1.2-rc', true)", true],
    [
      "semver('1.10.0').isGreaterThan(semver('1.9.0')) && semver('1.0.0-rc.2').isLessThan(semver('1.0.0-rc.10')) && semver('1.0.0') == semver('v1', true)",
      true,
    ],
  ],
};
