"use agent";
import { useShop } from "../agent.js";

export function Clerk() {
  return useShop();
}
