// The Node half of package bulk. Each function uses only what CDK also offers to Go.
"use strict";

const { Token } = require("aws-cdk-lib");

const changes = {
  addDependency: (construct, needs) => construct.node.addDependency(...needs),
  addMetadata: (resource, key, value) => resource.addMetadata(key, value),
  addPropertyOverride: (resource, path, value) => resource.addPropertyOverride(path, value),
  setDefaultChild: (construct, child) => {
    construct.node.defaultChild = child;
  },
};

const functions = {
  addFileAsset: (stack, source) => {
    const { bucketName, objectKey } = stack.synthesizer.addFileAsset(source);
    return [bucketName, objectKey];
  },
  apply: (list) => list.forEach(([name, ...values]) => changes[name](...values)),
  attributes: (resource, names) => names.map((name) => Token.asString(resource.getAtt(name))),
  defaultChild: (construct) => construct.node.defaultChild,
  // jsii passes one text much faster than many small values.
  resolvedProperties: (stack, resources) => JSON.stringify(stack.resolve(resources.map((each) => each.cfnProperties))),
  tags: (resources) => JSON.stringify(resources.map((each) => each.cfnProperties.tags)),
};

exports.Bulk = class {
  static call(name, values) {
    return functions[name](...values);
  }
};
