# From the repository's root: docker build -f collector-config/Dockerfile -t retry-audit:local .
FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --ignore-scripts
COPY src ./src
# Not --omit=dev, which also removes the peer dependency, as that is a development one too.
RUN npm run build && npm pkg delete devDependencies && npm prune --ignore-scripts

FROM node:22-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules ./node_modules
COPY --from=build /app/dist ./dist
# The image's `node` user, by number: Kubernetes cannot check runAsNonRoot against a name.
USER 1000:1000
EXPOSE 4319
# No shell in between, so SIGTERM reaches the sidecar and it drains.
ENTRYPOINT ["node", "dist/cli/main.js"]
CMD ["--help"]
