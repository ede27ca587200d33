# Apply after service.yaml. hello-v1 keeps all traffic until hello-v2 is ready.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: hello
spec:
  template:
    metadata:
      name: hello-v2
    spec:
      containers:
        - image: nginxinc/nginx-unprivileged:1.28
          resources:
            requests:
              cpu: 50m
  traffic:
    - revisionName: hello-v1
      percent: 80
    - revisionName: hello-v2
      percent: 20
      tag: candidate
