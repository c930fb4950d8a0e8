/** Gitea starts this job for each push to a pull request, and `failWithLog` plays its runner. */
export const WORKFLOW = {
  ".gitea/workflows/ci.yml":
    "name: ci\non: pull_request\njobs:\n  lint:\n    runs-on: any\n    steps:\n      - run: lint\n",
};
