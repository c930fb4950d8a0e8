/** Has a repo from `makeRepo` keep its `*.bin` files in Git LFS, from its next commit on. */
export function useLfs(repo) {
  repo.git("lfs", "install", "--local");
  repo.git("lfs", "track", "*.bin");
}
