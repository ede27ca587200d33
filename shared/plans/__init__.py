"""What resolve-traffic decides, for the functions after it to report and carry out."""

from shared.plans import base, knative, rollout, route

Plan = (
    base.Refusal
    | route.RoutePlan
    | knative.ServicePlan
    | knative.ConfigurationPlan
    | knative.RevisionPlan
    | rollout.RolloutPlan
)
