# kubectl apply --namespace flink --filename rbac.yaml
---
# For Airflow and the command line. If Airflow's pods have an account already, add it to the binding's subjects.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: flinkcdc
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flinkcdc
rules:
  - apiGroups: [flink.apache.org]
    resources: [flinkdeployments]
    verbs: [get, list, create, patch, delete]
  # A job's plan, with its passwords. Kubernetes deletes it with the FlinkDeployment.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # Flink's REST API.
  - apiGroups: [""]
    resources: [services/proxy]
    verbs: [get, create, patch]
  # Why a cluster does not start.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  # Whether Flink's account has its rights, before a stream is stopped.
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews]
    verbs: [create]
  # Its own namespace's id, which tells one Kubernetes cluster from another.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flinkcdc
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: flinkcdc
subjects:
  - kind: ServiceAccount
    name: flinkcdc
---
# For Flink's own pods: a JobManager starts its TaskManagers.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: flinkcdc-job
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flinkcdc-job
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments/finalizers]
    verbs: [update]
  # Only for `high-availability.type: kubernetes`.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flinkcdc-job
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: flinkcdc-job
subjects:
  - kind: ServiceAccount
    name: flinkcdc-job
