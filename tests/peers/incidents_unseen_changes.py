"""Model-written, held-out scenarios: eight families of incidents and eight of healthy periods."""

from random import Random

import incidents_otel as otel
from incidents_otel import NAMES, Case, Cause

# This placement gives every node and zone a fair share of the traffic, whatever the seed.
SPREAD = f"(indexOf({NAMES}, service) * 5 + slot + 7 * rolled) % 12"


def moved(name: str, begin: float, end: float) -> str:
    """Holds for a share of rows that rises from none to all between two current moments."""
    return f"(now AND t > {begin} + {end - begin:.2f} * {otel.uniform(name)})"


def release_breaks_one_kind_of_call(random: Random, n: int) -> Case:
    """Four services ship together, and one of them has a bad client library."""
    service = random.choice(NAMES[:3])
    metric, calls, errors, slower = (
        (otel.P95, "db = 'postgresql'", 0.0, 8.0),
        (otel.ERROR_RATE, "db = 'redis'", 0.45, 1.0),
        (otel.MEAN, "call = 'peer'", 0.0, 4.0),
        (otel.ERROR_LINES, "platform = 'android'", 0.3, 1.0),
        (otel.ERROR_LINE_RATE, "db = 'postgresql'", 0.35, 1.0),
    )[n]
    decoys = random.sample([name for name in NAMES[:8] if name != service], 3)
    return Case(
        metric,
        (Cause(f"service = '{service}' AND rolled AND {calls}", errors, slower),),
        fields={"version": "lower(hex(toUInt32(cityHash64(service, rolled, 'commit'))))"},
        rollouts=(service, *decoys),
    )


def sick_nodes_during_agent_upgrade(random: Random, n: int) -> Case:
    """A few nodes degrade, while others get a harmless new container runtime."""
    metric, count, errors, slower = (
        (otel.ERROR_RATE, 2, 0.07, 1.0),
        (otel.P95, 3, 0.0, 1.9),
        (otel.ERROR_LINES, 1, 0.14, 1.0),
        (otel.MEAN, 2, 0.0, 1.8),
        (otel.ERROR_LINE_RATE, 3, 0.06, 1.0),
    )[n]
    nodes = random.sample(range(12), 12)
    upgraded = f"now AND node IN {nodes[count - 1 : count + 4]}"
    return Case(
        metric,
        (Cause(f"node IN {nodes[:count]}", errors, slower),),
        fields={"node": SPREAD},
        resource={"container.runtime.version": f"if({upgraded}, '1.7.22', '1.7.11')"},
    )


def one_zone_loses_a_dependency(random: Random, n: int) -> Case:
    """The path from one zone to a dependency degrades, as the dependency's client is upgraded."""
    metric, calls, errors, slower = (
        (otel.MEAN, "db = 'postgresql'", 0.0, 5.0),
        (otel.ERROR_RATE, "peer IN ('ledger', 'tax')", 0.3, 1.0),
        (otel.P95, "db = 'redis'", 0.0, 8.0),
        (otel.ERROR_LINE_RATE, "topic IN ('orders', 'stock')", 0.45, 1.0),
        (otel.ERROR_LINES, "db = 'postgresql'", 0.2, 1.0),
    )[n]
    upgraded = f"now AND service IN {random.sample(NAMES[:6], 2)}"
    return Case(
        metric,
        (Cause(f"node % 3 = {random.randrange(3)} AND {calls}", errors, slower),),
        fields={"node": SPREAD},
        attributes={"pool.version": f"if(call = 'http', '', if({upgraded}, '5.1.0', '4.0.3'))"},
    )


def client_build_changes_its_traffic(random: Random, n: int) -> Case:
    """Remote configuration makes one build poll in a loop or crash, on a day of other traffic."""
    platform = random.choice(("ios", "android"))
    metric, rows, before, after, growth = (
        (otel.SPANS, f"platform = '{platform}' AND app = '5.1.3'", 0.2, 1.0, 1.1),
        (otel.LINES, f"platform = '{platform}' AND app = '5.2.0'", 1.0, 0.15, 0.95),
        (otel.SPANS, "app = '5.2.0' AND route = '/api/frontend/list'", 0.1, 1.0, 1.0),
        (otel.SPANS, "app IN ('5.0.9', '4.8.1')", 1.0, 0.1, 1.0),
        (otel.LINES, f"platform = '{platform}' AND service = 'gateway'", 0.15, 1.0, 1.05),
    )[n]
    return Case(
        metric,
        (Cause(rows, before=before, after=after),),
        attributes={"app.build.channel": "if(now AND app != '', 'store', '')"},
        rollouts=(random.choice(NAMES[2:6]),),
        growth=growth,
    )


def third_party_behind_a_sparse_attribute(random: Random, n: int) -> Case:
    """Few rows say which outside party they used, and one or two of the parties fail."""
    metric, key, share, values, count, errors, slower = (
        (otel.ERROR_RATE, "payment.card.issuer", 0.08, "ing bnp hsbc n26 bbva kbc dnb", 2, 0.5, 1),
        (otel.MEAN, "cdn.pop", 0.15, "fra ams lhr cdg mad waw osl dub", 2, 0, 4),
        (otel.ERROR_LINES, "auth.provider", 0.06, "okta entra google apple saml", 1, 0.8, 1),
        (otel.P95, "network.carrier.name", 0.2, "o2 ee orange telia sfr plus three", 2, 0, 4),
        (otel.ERROR_LINE_RATE, "shipping.carrier", 0.05, "dhl ups dpd gls", 1, 0.7, 1),
    )[n]
    parties = values.split()
    return Case(
        metric,
        (Cause(f"party IN {random.sample(parties, count)}", errors, slower),),
        fields={
            "party": f"if(call = 'http', {otel.sparse('party', share, *parties)}, '')",
            "flag": f"if(now, {otel.sparse('flag', 0.3, 'quick-pay', 'new-ranking')}, "
            f"{otel.sparse('flag', 0.05, 'quick-pay', 'new-ranking')})",
        },
        attributes={key: "party"},
        rollouts=("gateway",),
    )


def tenants_on_an_unlabelled_shard(random: Random, n: int) -> Case:
    """A shard that no attribute names hurts a few middling tenants, and spares the largest."""
    metric, count, errors, slower = (
        (otel.P95, 3, 0.0, 4.0),
        (otel.ERROR_RATE, 4, 0.2, 1.0),
        (otel.ERROR_LINE_RATE, 2, 0.35, 1.0),
        (otel.MEAN, 4, 0.0, 3.0),
        (otel.ERROR_LINES, 3, 0.25, 1.0),
    )[n]
    tenants = [f"acct-{number}" for number in random.sample(range(1, 9), count)]
    plan = "['free', 'team', 'enterprise'][1 + cityHash64(tenant) % 3]"
    return Case(
        metric,
        (Cause(f"tenant IN {tenants}", errors, slower),),
        attributes={
            "tenant.plan": f"if(tenant = '', '', {plan})",
            "tenant.cell": "if(tenant = '', '', if(now AND tenant = 'acct-0', 'solo', 'shared'))",
        },
    )


def telemetry_goes_missing(random: Random, n: int) -> Case:
    """A collector, a filter or a consumer stops part of the stream, while a busy service ships."""
    nodes = random.sample(range(12), 2)
    metric, rows, after, growth = (
        (otel.LINES, f"node IN {nodes}", 0.05, 1.0),
        (otel.SPANS, "language = 'java' AND call = 'db'", 0.0, 1.0),
        (otel.LINES, "service IN ('checkout', 'payment', 'shipping')", 0.45, 1.04),
        (otel.SPANS, "topic IN ('orders', 'stock')", 0.1, 0.97),
        (otel.SPANS, f"language = 'go' AND node % 3 = {random.randrange(3)}", 0.25, 1.0),
    )[n]
    return Case(
        metric,
        (Cause(rows, after=after),),
        fields={"node": f"(indexOf({NAMES}, service) * 5 + slot) % 12"},
        rollouts=("frontend",),
        growth=growth,
    )


def flag_variant_and_a_second_fault(random: Random, n: int) -> Case:
    """One variant of a ramped flag hurts one service. Some days a partner fails as well."""
    service = random.choice(NAMES[:3])
    metric, errors, slower = (
        (otel.ERROR_RATE, 0.3, 1.0),
        (otel.MEAN, 0.0, 4.0),
        (otel.ERROR_LINES, 0.3, 1.0),
        (otel.P95, 0.0, 4.0),
        (otel.ERROR_LINE_RATE, 0.25, 1.0),
    )[n]
    causes = [Cause(f"service = '{service}' AND variant = 'streaming'", errors, slower)]
    if n < 3:
        causes.append(Cause(f"peer = '{random.choice(('geo', 'tax'))}'", errors, slower))
    arm = otel.pick("arm", {"streaming": 1, "batched": 1})
    ramp = f"{otel.uniform('ramp')} < if(now, 0.6, 0.1)"
    return Case(
        metric,
        tuple(causes),
        fields={"variant": f"if(call = 'http', if({ramp}, {arm}, 'control'), '')"},
        attributes={"feature_flag.result.variant": "variant"},
    )


def healthy_cluster_upgrade(random: Random, n: int) -> Case:
    """Every pod moves to a new node, and keeps its version and its zone."""
    return Case(
        (otel.ERROR_RATE, otel.P95, otel.ERROR_LINES, otel.MEAN, otel.SPANS)[n],
        fields={
            "node": f"(indexOf({NAMES}, service) * 5 + slot) % 12 + 12 * rolled",
            "version": "concat('1.', toString(cityHash64(service) % 30), '.0')",
        },
        resource={
            "k8s.kubelet.version": "if(rolled, 'v1.31.2', 'v1.30.6')",
            "host.type": f"if(rolled, '{random.choice(('m7', 'c7'))}.xlarge', 'm6.xlarge')",
        },
        rollouts=tuple(NAMES),
    )


def healthy_morning_scale_out(random: Random, n: int) -> Case:
    """Traffic rises evenly, and the autoscaler adds pods to the busy services."""
    scale = f"if(now AND t > 0.15 AND service IN {random.sample(NAMES[:7], 2 + n)}, 2, 1)"
    return Case(
        (otel.P95, otel.ERROR_RATE, otel.MEAN, otel.ERROR_LINE_RATE, otel.P95)[n],
        fields={"slot": f"toUInt8({otel.uniform('slot')} * {otel.of_service(1)} * {scale})"},
        growth=random.uniform(1.4, 2.4),
    )


def healthy_convention_migration(random: Random, n: int) -> Case:
    """An SDK upgrade renames attributes in some services."""
    services = tuple(random.sample(NAMES[:9], 3 + n))
    return Case(
        (otel.ERROR_LINE_RATE, otel.SPANS, otel.P95, otel.ERROR_RATE, otel.LINES)[n],
        resource={"telemetry.sdk.version": "if(rolled, '2.1.0', '1.32.0')"},
        attributes={
            "db.system": "if(rolled, '', db)",
            "db.system.name": "if(rolled, db, '')",
            "peer.service": "if(rolled, '', peer)",
            "service.peer.name": "if(rolled, peer, '')",
        },
        rollouts=services,
    )


def healthy_even_tide(random: Random, n: int) -> Case:
    """All traffic rises or falls by one factor, and nothing is deployed."""
    metric, growth = (
        (otel.SPANS, 0.4),
        (otel.ERROR_LINES, 1.8),
        (otel.LINES, 2.5),
        (otel.ERROR_LINES, 0.55),
        (otel.SPANS, 1.25),
    )[n]
    return Case(
        metric,
        fields={"rolled": "toUInt8(0)"},
        attributes={"client.address": "concat('198.51.100.', toString(cityHash64(n) % 250))"},
        growth=growth * random.uniform(0.95, 1.05),
    )


def healthy_release_of_the_worst_services(random: Random, n: int) -> Case:
    """The services that were always slow or flaky ship, and are no better or worse for it."""
    return Case(
        (otel.ERROR_RATE, otel.P95, otel.ERROR_LINE_RATE, otel.MEAN, otel.ERROR_LINES)[n],
        resource={
            "vcs.ref.head.revision": "lower(hex(toUInt32(cityHash64(service, rolled, 'git'))))",
            "app.team": f"if(rolled AND service IN {NAMES[7:]}, 'fulfilment', 'core')",
        },
        rollouts=(*NAMES[7:], random.choice(NAMES[:7])),
    )


def healthy_app_release_and_flag_ramp(random: Random, n: int) -> Case:
    """Phones take up a new build, and a flag goes from a few users to most of them."""
    usual = otel.pick("release", {"5.2.0": 45, "5.1.3": 35, "5.0.9": 15, "4.8.1": 5})
    ramp = f"{otel.uniform('ramp')} < if(now, {random.uniform(0.5, 0.9):.2f}, 0.03)"
    return Case(
        (otel.MEAN, otel.ERROR_LINE_RATE, otel.ERROR_RATE, otel.P95, otel.ERROR_RATE)[n],
        fields={"release": f"if({moved('update', 0, 1 + n * 0.4)}, '5.3.0', {usual})"},
        attributes={
            "feature_flag.result.variant": f"if(call = 'http', if({ramp}, 'on', 'off'), '')",
            "app.screen": "if(app = '5.3.0', concat(service, '_', action), '')",
        },
    )


def healthy_endpoint_cutover(random: Random, n: int) -> Case:
    """Databases and partners answer at new addresses, as well as they did at the old ones."""
    cut = moved("cutover", 0.0, random.choice((0.05, 0.3, 0.6)))
    return Case(
        (otel.P95, otel.ERROR_LINES, otel.MEAN, otel.SPANS, otel.ERROR_RATE)[n],
        attributes={
            "server.address": f"multiIf(db != '', concat(db, if({cut}, '-green', '-blue'), "
            f"'.internal'), peer != '', concat(peer, if({cut}, '.egress', '.partners'), "
            "'.example'), '')",
            "server.port": f"multiIf(db = 'postgresql', if({cut}, '6432', '5432'), "
            "db = 'redis', '6379', peer != '', '443', '')",
        },
    )


def healthy_relabelling(random: Random, n: int) -> Case:
    """The collector's new configuration rewrites one label and adds two more."""
    new = f"now AND t > {random.choice((0.0, 0.1, 0.3))}"
    metric, key, old, renamed = (
        (otel.LINES, "deployment.environment.name", "'production'", "'prod'"),
        (otel.MEAN, "k8s.namespace.name", otel.of_service(2), "concat('prod-', service)"),
        (otel.ERROR_RATE, "k8s.deployment.name", "service", "concat('shop-', service)"),
        (otel.ERROR_LINES, "k8s.cluster.name", "'main'", "'euw1-prod-01'"),
        (otel.P95, "host.name", "concat('worker-', toString(node))", "hex(cityHash64(node))"),
    )[n]
    return Case(
        metric,
        resource={
            key: f"if({new}, {renamed}, {old})",
            "cost.center": f"if({new}, concat('cc-', {otel.of_service(2)}), '')",
            "collector.name": f"if({new}, concat('gateway-', toString(node % 2)), '')",
        },
        growth=(1.0, 1.2, 0.8, 1.0, 1.0)[n],
    )


CHANGES = (
    release_breaks_one_kind_of_call,
    sick_nodes_during_agent_upgrade,
    one_zone_loses_a_dependency,
    client_build_changes_its_traffic,
    third_party_behind_a_sparse_attribute,
    tenants_on_an_unlabelled_shard,
    telemetry_goes_missing,
    flag_variant_and_a_second_fault,
    healthy_cluster_upgrade,
    healthy_morning_scale_out,
    healthy_convention_migration,
    healthy_even_tide,
    healthy_release_of_the_worst_services,
    healthy_app_release_and_flag_ramp,
    healthy_endpoint_cutover,
    healthy_relabelling,
)
