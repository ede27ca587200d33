# An Argo canary Rollout, split by Istio subsets. Change the image to start an update.
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector:
    app: shop
  ports:
    - name: http
      port: 80
      targetPort: 8080
---
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata:
  name: shop
spec:
  host: shop
  subsets:
    - name: stable
      labels:
        app: shop
    - name: canary
      labels:
        app: shop
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: shop
spec:
  hosts:
    - shop
  http:
    - name: default
      route:
        - destination:
            host: shop
            subset: stable
          weight: 100
        - destination:
            host: shop
            subset: canary
          weight: 0
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: shop
spec:
  replicas: 3
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
        - name: shop
          image: nginxinc/nginx-unprivileged:1.27
  strategy:
    canary:
      trafficRouting:
        istio:
          virtualService:
            name: shop
          destinationRule:
            name: shop
            stableSubsetName: stable
            canarySubsetName: canary
      steps:
        - setWeight: 30
        - pause: {}
        - setWeight: 70
        - pause: {}
