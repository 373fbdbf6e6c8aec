apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: websites.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Website, plural: websites}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: integer, jsonPath: .status.ready}
        - {name: Problem, type: string, jsonPath: .status.problem}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # It becomes the value of a label.
                name: {type: string, maxLength: 63}
            spec:
              type: object
              required: [configMap]
              properties:
                configMap: {type: string, description: Each of its keys is served as a page.}
                replicas: {type: integer, minimum: 0, default: 1}
            status:
              type: object
              properties:
                ready: {type: integer}
                problem: {type: string}
