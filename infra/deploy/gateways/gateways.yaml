# For --gateway istio-system/turnout-public.
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata: {name: turnout-public}
spec:
  selector: {istio: ingressgateway}
  servers:
    - hosts: ["*"]
      port: {name: http, number: 80, protocol: HTTP}
---
# For --local-gateway istio-system/turnout-local. The load balancer does not expose this port.
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata: {name: turnout-local}
spec:
  selector: {istio: ingressgateway}
  servers:
    - hosts: ["*"]
      port: {name: http, number: 8081, protocol: HTTP}
---
apiVersion: v1
kind: Service
metadata:
  name: turnout-local
  labels:
    # Or Istio would take port 80 here for the public Gateway's, and serve that Gateway on 8081.
    experimental.istio.io/disable-gateway-port-translation: "true"
spec:
  selector: {istio: ingressgateway}
  ports:
    - {name: http2, port: 80, targetPort: 8081}
