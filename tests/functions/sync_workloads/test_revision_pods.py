import pytest
import yaml

from shared.kinds import REVISION, SERVICE, VIRTUAL_SERVICE
from tests.manifests import KNATIVE, edited, manifest, template
from tests.services import READY, V1, App, app

PROXY = "proxy.istio.io/config"


def rendered(given, **policy):
    return App(app(given), **policy).deployment(V1)["spec"]["template"]


def test_the_least_template():
    pod = rendered(template())
    variables = {"PORT": "8080", "K_REVISION": V1, "K_CONFIGURATION": "app", "K_SERVICE": "app"}
    assert pod["spec"] == {
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 305,
        "containers": [
            {
                "name": "user-container",
                "image": "app:v1",
                "env": [{"name": name, "value": value} for name, value in variables.items()],
                "ports": [{"name": "user-port", "containerPort": 8080}],
                "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
                "lifecycle": {"preStop": {"sleep": {"seconds": 5}}},
            }
        ],
    }
    canonical = {"service.istio.io/canonical-name": "app", "service.istio.io/canonical-revision": V1}
    assert pod["metadata"]["labels"].items() >= {**canonical, "app": V1}.items()


@pytest.mark.parametrize(("name", "protocol", "port"), [("http1", "http", 80), ("h2c", "http2", 81)])
def test_the_ports_name_picks_the_protocol(name, protocol, port):
    world = App(app(template(ports=[{"name": name, "containerPort": 9000}])))
    assert world.get(SERVICE, V1)["spec"]["ports"] == [
        {"name": protocol, "port": port, "targetPort": "user-port"}
    ]
    destination = world.get(VIRTUAL_SERVICE, "app")["spec"]["http"][0]["route"][0]["destination"]
    assert destination["port"] == {"number": port}


@pytest.mark.parametrize(
    ("given", "want"),
    [
        ({"httpGet": {"path": "/up"}}, {"httpGet": {"path": "/up", "port": 9000}}),
        ({"httpGet": {"port": "http"}}, {"httpGet": {"port": 9000}}),
        ({"tcpSocket": {"port": 7}}, {"tcpSocket": {"port": 7}}),
        ({"httpGet": {"host": "localhost"}}, {"httpGet": {"port": 9000}}),
        ({"grpc": {}}, {"grpc": {"port": 9000}}),
        ({"exec": {"command": ["true"]}}, {"exec": {"command": ["true"]}}),
        ({"httpGet": None}, {"tcpSocket": {"port": 9000}}),
    ],
)
def test_probes_go_to_the_pods_own_port(given, want):
    fields = ("readinessProbe", "livenessProbe", "startupProbe")
    probes = {field: {**given, "periodSeconds": 4} for field in fields}
    (container,) = rendered(template(ports=[{"containerPort": 9000}], **probes))["spec"]["containers"]
    assert [container[field] for field in fields] == [{**want, "periodSeconds": 4}] * 3


def test_a_sidecar_pauses_too_and_has_no_port():
    containers = [{"image": "helper"}, {"image": "app", "ports": [{"containerPort": 9000}]}]
    spec = rendered({"spec": {"containers": containers, "timeoutSeconds": 20}}, drain_delay=11.5)["spec"]
    helper, main = spec["containers"]
    assert helper["lifecycle"] == main["lifecycle"] == {"preStop": {"sleep": {"seconds": 12}}}
    assert spec["terminationGracePeriodSeconds"] == 32
    assert helper.keys() == {"name", "image", "env", "lifecycle"}
    assert ["PORT" in [each["name"] for each in c["env"]] for c in (helper, main)] == [False, True]


@pytest.mark.parametrize(
    ("given", "want"),
    [
        (None, {"terminationDrainDuration": "30s"}),
        ('{"concurrency": 2}', {"concurrency": 2, "terminationDrainDuration": "30s"}),
        ("concurrency: 2 # two", {"concurrency": 2, "terminationDrainDuration": "30s"}),
        ("terminationDrainDuration: 9s", {"terminationDrainDuration": "9s"}),
    ],
)
def test_istios_sidecar_outlasts_the_pause_whatever_else_is_set_for_it(given, want):
    pod = rendered(template(annotations=given and {PROXY: given}))
    assert yaml.safe_load(pod["metadata"]["annotations"][PROXY]) == want


def test_settings_for_istio_that_are_not_yaml_are_left_for_istio_to_refuse():
    assert rendered(template(annotations={PROXY: "{"}))["metadata"]["annotations"][PROXY] == "{"


def test_a_revision_made_by_hand_follows_the_same_rules():
    world, spec = App(), template(ports=None, readinessProbe=None)["spec"]
    world.put(manifest(KNATIVE, "Revision", "plain", spec))
    world.put(manifest(KNATIVE, "Revision", "greedy", edited(spec, {"hostPID": True})))
    assert world.state(REVISION, "plain") == ("True", "")
    assert (world.state(REVISION, "greedy"), world.deployment("greedy")) == (("False", "InvalidSpec"), None)


def test_an_edit_of_a_revisions_port_leaves_its_service_on_its_pods():
    world = App()
    containers = [{"image": "app:v1", "ports": [{"containerPort": 9090}]}]
    world.patch(REVISION, V1, {"spec": {"containers": containers}})
    [port] = world.deployment(V1)["spec"]["template"]["spec"]["containers"][0]["ports"]
    assert world.state() == READY
    assert world.get(SERVICE, V1)["spec"]["ports"][0]["targetPort"] in port.values()


@pytest.mark.parametrize(
    "config", [r'a: "\U00110000"', r'a: "\UFFFFFFFF"', "a: [" + "b," * 30_000 + "]"], ids=range(3)
)
def test_a_proxy_config_that_is_not_yaml_or_is_very_long_is_passed_on_as_it_is(config):
    world = App(app(template(annotations={PROXY: config})))
    assert world.deployment(V1)["spec"]["template"]["metadata"]["annotations"][PROXY] == config
