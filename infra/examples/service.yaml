# A Knative Service. turnout makes its Revision, pods, URL and VirtualService.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: hello
spec:
  template:
    metadata:
      name: hello-v1
    spec:
      containers:
        - image: nginxinc/nginx-unprivileged:1.27
          resources:
            requests:
              cpu: 50m
