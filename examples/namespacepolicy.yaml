# Lists the preview namespaces that are a week old: kubectl get namespacepolicy previews -o yaml
# Once that list looks right, set action to Delete.
apiVersion: trimtab.dev/v1
kind: NamespacePolicy
metadata:
  name: previews
spec:
  selector:
    matchLabels:
      example.com/purpose: preview
  ttl: 7d
  notice: 1d
  maxDeletionsPerMinute: 5
  action: Report
