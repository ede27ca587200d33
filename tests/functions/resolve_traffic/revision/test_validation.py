import pytest

from functions.resolve_traffic.revision.validation import template_problem
from shared.resources.meta import Metadata, Object
from tests.manifests import edited, template
from tests.services import scale

OWNER = Object(Metadata("app"))
DEADLINE = "serving.knative.dev/progress-deadline"


def pod(**fields):
    return edited(template(), {"spec": fields})


def secured(**context):
    return template(securityContext=context)


def volume(**source):
    return pod(volumes=[{"name": "data", **source}])


def with_sidecar(**sidecar):
    return pod(containers=[{"name": "web", "image": "a", "ports": [{}]}, {"image": "b", **sidecar}])


ALLOWED = {
    "the least": template(),
    "a command": template(command=["a"], args=["b"], workingDir="/", imagePullPolicy="Always"),
    "variables": template(
        env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}],
        envFrom=[{"prefix": "P", "configMapRef": {"name": "c"}}],
    ),
    "a locked-down container": secured(
        runAsUser=1,
        runAsGroup=0,
        runAsNonRoot=True,
        readOnlyRootFilesystem=True,
        allowPrivilegeEscalation=False,
        privileged=False,
        capabilities={"drop": ["ALL"], "add": []},
        seccompProfile={"type": "RuntimeDefault"},
    ),
    "an account": pod(
        serviceAccountName="a", automountServiceAccountToken=False, imagePullSecrets=[{"name": "a"}]
    ),
    "a secret": volume(secret={"secretName": "s"}),
    "scratch space": volume(emptyDir={"medium": "Memory", "sizeLimit": "1Gi"}),
    "a projection": volume(projected={"sources": [{"serviceAccountToken": {"path": "t"}}]}),
    "a probe's grace period": template(livenessProbe={"grpc": {}, "terminationGracePeriodSeconds": 5}),
    "an unnamed port goes by http": template(readinessProbe={"httpGet": {"port": "http"}}),
    "a sidecar's own PORT": with_sidecar(env=[{"name": "PORT", "value": "1"}]),
    "host settings that are off": pod(hostNetwork=False, hostPID=False, nodeName="", tolerations=[]),
    "a terminal that is off": template(stdin=False, tty=False, ports=[{"hostPort": 0}]),
    "keys with no value": {"metadata": {"labels": None}, "spec": template(env=None, lifecycle=None)["spec"]},
    "the default deadline": template(annotations={DEADLINE: "0s"}),
    "a chosen name": template(name="app-blue"),
}
FORBIDDEN_IN_A_POD = {
    **dict.fromkeys(["hostNetwork", "hostPID", "hostIPC", "hostUsers", "shareProcessNamespace"], True),
    **dict.fromkeys(["nodeName", "runtimeClassName", "priorityClassName", "schedulerName"], "x"),
    **dict.fromkeys(["serviceAccount", "dnsPolicy", "hostname", "subdomain", "addedNextYear"], "x"),
    **{name: [{"name": "x"}] for name in ("initContainers", "tolerations", "hostAliases", "resourceClaims")},
    **{name: {"x": "y"} for name in ("securityContext", "nodeSelector", "affinity", "dnsConfig")},
    "automountServiceAccountToken": True,
}
FIRST = "spec.containers[0]."
REFUSED = [
    *((pod(**{field: value}), f"spec.{field}") for field, value in FORBIDDEN_IN_A_POD.items()),
    *(
        (volume(**{source: {"x": "y"}}), f"spec.volumes[0].{source}")
        for source in ("hostPath", "persistentVolumeClaim", "csi", "nfs", "ephemeral", "image", "gitRepo")
    ),
    (volume(emptyDir={"medium": "HugePages"}), "spec.volumes[0].emptyDir.medium"),
    (
        volume(projected={"sources": [{"podCertificate": {"x": 1}}]}),
        "spec.volumes[0].projected.sources[0].podCertificate",
    ),
    (secured(privileged=True), FIRST + "securityContext.privileged"),
    (secured(capabilities={"add": ["NET_BIND_SERVICE"]}), FIRST + "securityContext.capabilities.add"),
    (secured(procMount="Unmasked"), FIRST + "securityContext.procMount"),
    (secured(seLinuxOptions={"type": "spc_t"}), FIRST + "securityContext.seLinuxOptions"),
    (secured(appArmorProfile={"type": "Unconfined"}), FIRST + "securityContext.appArmorProfile"),
    (secured(windowsOptions={"hostProcess": True}), FIRST + "securityContext.windowsOptions"),
    (template(ports=[{"hostPort": 80}]), FIRST + "ports[0].hostPort"),
    (template(lifecycle={"postStart": {}}), FIRST + "lifecycle"),
    (template(resources={"claims": [{"name": "gpu"}]}), FIRST + "resources.claims"),
    (template(env=[{"valueFrom": {"fieldRef": {"x": 1}}}]), FIRST + "env[0].valueFrom.fieldRef"),
    (
        template(volumeMounts=[{"mountPath": "/a", "mountPropagation": "Bidirectional"}]),
        FIRST + "volumeMounts[0].mountPropagation",
    ),
    (template(volumeMounts=[{"mountPath": "/a/../dev/"}]), FIRST + "volumeMounts[0].mountPath"),
    (with_sidecar(securityContext={"privileged": True}), "spec.containers[1].securityContext.privileged"),
    (with_sidecar(readinessProbe={"tcpSocket": {"port": 1}}), "spec.containers[1].readinessProbe"),
    (with_sidecar(name="web"), "spec.containers[1].name"),
    (with_sidecar(env=[{"name": "K_SERVICE"}]), "spec.containers[1].env[0].name"),
    (with_sidecar(ports=[{"containerPort": 1}]), "spec.containers[*].ports"),
    (pod(containers=[{"image": "a"}, {"image": "b"}]), "spec.containers[*].ports"),
    (pod(containers=[]), "spec.containers"),
    (pod(containers="app"), "spec.containers"),
    (template(" "), FIRST + "image"),
    (template(env=[{"name": "PORT"}]), FIRST + "env[0].name"),
    (template(env=[{"name": "A", "value": 1}]), FIRST + "env[0].value"),
    (template(ports=[{"name": "grpc"}]), FIRST + "ports[0].name"),
    (template(ports=[{"protocol": "UDP"}]), FIRST + "ports[0].protocol"),
    (template(ports=[{"containerPort": 65536}]), FIRST + "ports[0].containerPort"),
    (template(livenessProbe={"httpGet": {"port": "admin"}}), FIRST + "livenessProbe"),
    (template(startupProbe={"httpGet": {}, "exec": {}}), FIRST + "startupProbe"),
    (pod(timeoutSeconds=601), "spec.timeoutSeconds"),
    (pod(containerConcurrency=-1), "spec.containerConcurrency"),
    (template(name="other-blue"), "metadata.name"),
    (template(name="app-Blue"), "metadata.name"),
    (template(annotations=scale(min=-1)), "metadata.annotations[autoscaling.knative.dev/min-scale]"),
    (template(annotations=scale(min=3, max=2)), "metadata.annotations[autoscaling.knative.dev/max-scale]"),
    (template(annotations={DEADLINE: "1.5s"}), f"metadata.annotations[{DEADLINE}]"),
]


@pytest.mark.parametrize("given", ALLOWED.values(), ids=ALLOWED)
def test_what_knative_allows_by_default_is_allowed(given):
    assert template_problem(OWNER, given) == ""


@pytest.mark.parametrize(("given", "field"), REFUSED, ids=[field for _, field in REFUSED])
def test_a_refusal_names_the_field(given, field):
    assert template_problem(OWNER, given).startswith(f"spec.template.{field}: ")


def test_scaling_annotations_belong_on_the_template():
    owner = Object(Metadata("app", annotations=scale(min=2)))
    assert template_problem(owner, template()).endswith("belongs under spec.template.metadata.annotations")
